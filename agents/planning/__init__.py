"""Agents that look ahead through the engine."""
