"""Decides on which threads each job runs, and in which order."""
