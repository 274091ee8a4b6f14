"""Off-policy estimators and their intervals, on plain arrays."""
