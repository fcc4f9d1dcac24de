"""Finds what a model goes by: the cues of a class, a shortcut in a fixed place, and changes such as grey."""
