"""Queries, their truth and a model's ranked lists, and the matching of lists to targets."""
