"""A Plan as text, JSON or Markdown. Nothing here does I/O, and everything here is already masked."""
