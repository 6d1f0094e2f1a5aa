"""Saved models, and the migrations of their format."""
