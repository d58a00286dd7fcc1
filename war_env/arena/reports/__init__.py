"""Results as data, terminal text, tables and pages."""
