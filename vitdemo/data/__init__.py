"""Labelled pictures: from folders, zips and named sets to tensors for training and for testing."""
