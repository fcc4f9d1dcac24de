"""Searches training pictures by their embeddings, for those that are like a mistake and for doubtful labels."""
