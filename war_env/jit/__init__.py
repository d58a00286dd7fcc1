"""Numba's machinery. It knows nothing of cards."""
