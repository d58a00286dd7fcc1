"""The table as an image."""
