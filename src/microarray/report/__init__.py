"""Result folders, and the report of a whole study."""
