"""Makes misleading passages from true ones, by swapping the gold answer for another of its kind."""
