"""The version of evalrs."""

__version__ = "0.2.0"
