"""The smoke test across the tasks of one job."""
