"""Scoring saved lists against a truth table, with no model."""
