"""Runs a model on pictures with `explain`, and answers questions about that pass."""
