"""Training from scratch, fine-tuning, and making adapters for coarse patch sizes."""
