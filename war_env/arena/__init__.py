"""Measuring agents and games: matches, statistics, simulation and reports."""
