"""Converts a ViT that is in memory, from timm, Transformers or torchvision, to our own ViT."""
