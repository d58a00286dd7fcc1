"""What reports are made of: phrases, terminal layout and templates. None of it knows a tool."""
