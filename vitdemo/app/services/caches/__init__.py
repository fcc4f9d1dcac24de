"""What the server keeps in memory so as not to compute it twice: models, forward passes and replies."""
