"""What makes a well-typed manifest invalid all the same."""
