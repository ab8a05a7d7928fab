"""The search over rewrites, and the proof that the one chosen computes the original's values."""
