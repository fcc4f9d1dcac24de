"""Reads labelled pictures for training and for review: folders, zips, dicts, published sets and torch data sets."""
