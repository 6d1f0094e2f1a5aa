"""Fitted models as arrays and arithmetic of our own, which no release of a library can change."""
