"""Training from scratch, fine-tuning, and making adapters for other patch sizes."""
