"""The pages of the web view, and the one of `status -o html`. Templates only lay out what these modules decide."""
