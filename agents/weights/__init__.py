"""The weights of the champions. A published file never changes."""
