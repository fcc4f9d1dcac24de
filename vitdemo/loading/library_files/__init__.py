"""Opens the files that other libraries save: timm's and Transformers' folders, and training checkpoints."""
