"""Statistics on plain arrays and measures."""
