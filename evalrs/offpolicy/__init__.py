"""Estimates from logged impressions: arrays in, numbers out."""
