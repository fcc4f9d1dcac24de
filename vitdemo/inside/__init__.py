"""The steps of the Inside tab, which walk through a ViT on the visitor's own picture.

`contents.py` lists the steps, and `wording.toml` holds all their sentences. The other files compute each step's
numbers and lay out its figure.
"""
