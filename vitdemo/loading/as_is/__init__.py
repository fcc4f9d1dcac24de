"""Opens a network that is not a plain ViT, so that it runs as it is."""
