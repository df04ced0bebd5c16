"""A run's folder, and what a run writes into it."""
