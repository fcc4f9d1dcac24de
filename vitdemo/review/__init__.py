"""Evaluates a model on labelled pictures: its accuracy, its most confident mistakes, and the shortcuts it relies on."""
