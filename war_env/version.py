"""The release number, which saved agents, runs and reports record."""

VERSION = "0.1.0"
