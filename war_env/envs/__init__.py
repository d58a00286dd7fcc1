"""The environments: one `core`, and a thin adapter for each library."""
