"""Plans drawn over the curve of live bytes."""
