"""Pictures and accounts of a `Scene`."""
