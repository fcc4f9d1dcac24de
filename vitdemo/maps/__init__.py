"""The algorithms that compute maps and other numbers from a forward pass. Nothing here draws."""
