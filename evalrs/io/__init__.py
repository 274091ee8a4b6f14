"""Reading a table from any file, writing files atomically, and formatting numbers and text."""
