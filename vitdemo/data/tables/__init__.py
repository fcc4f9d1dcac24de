"""Reads labels from a table, such as a CSV file or a DataFrame, that has a row for each picture."""
