"""The `war-env` commands. Each imports its heavy parts when it runs, to keep `--help` quick."""
