"""The public functions. Each takes the same options as its command."""
