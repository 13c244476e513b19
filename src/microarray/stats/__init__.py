"""The statistics that several methods are built from."""
