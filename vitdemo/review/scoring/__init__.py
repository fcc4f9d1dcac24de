"""Reads labelled pictures, matches their classes with a model's, and runs the model over them."""
