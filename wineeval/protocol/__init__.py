"""The rules of a fair comparison: folds, preparation, balancing and metrics."""
