"""Users' own data, from files or frames to `Tables`. `Dataset.read` is the way in."""
