"""Converts a review and its answers to the JSON that the page draws, and to an HTML report."""
