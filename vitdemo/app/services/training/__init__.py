"""Checks, starts and stores the training runs of the Train tab."""
