"""Searching for a model's settings inside each fold's train rows."""
