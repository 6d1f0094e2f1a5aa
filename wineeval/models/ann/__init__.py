"""Small batch-norm networks, trained many at a time as one stack of independent members."""
