"""Loads models from names, folders, files and torch modules, and saves models, runs and adapters."""
