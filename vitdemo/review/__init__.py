"""Evaluates a model on labelled pictures: its score, its mistakes, their causes, and whether a fix worked."""
