"""Models: the registry and its adapters."""
