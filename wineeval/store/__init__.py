"""The plain record on disk: versioned, and written atomically."""
