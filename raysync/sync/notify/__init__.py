"""`sync --notify`: which changes of the app's state deserve a message, and how one reaches a receiver."""
