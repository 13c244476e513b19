"""Which genes differ between groups."""
