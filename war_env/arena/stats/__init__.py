"""Intervals, ratings and distributions."""
