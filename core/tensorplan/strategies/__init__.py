"""The strategies: one module each, and `table` to list them."""
