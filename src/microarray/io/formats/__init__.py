"""One module for each format. It finds the table and its metadata; `body` reads the rows."""
