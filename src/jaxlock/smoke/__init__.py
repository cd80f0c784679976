"""Runs the smoke tests inside an environment, and says what they showed."""
