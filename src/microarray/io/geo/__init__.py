"""GEO's series matrix and SOFT files."""
