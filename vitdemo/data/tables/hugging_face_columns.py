"""Finds the labels of a Hugging Face data set among its columns, by the same rules as for any table."""

from typing import Any

from vitdemo.data.table_options import TableOptions
from vitdemo.data.tables.label_columns import Truth, choose_reading, possible_readings, read_labels
from vitdemo.data.tables.table import Table, from_frame


def as_table(dataset: Any) -> Table:
    """Returns the columns that hold one plain value in each row. A class's number is replaced with its name."""
    kinds = {name: type(feature).__name__ for name, feature in dataset.features.items()}
    names = [name for name, kind in kinds.items() if kind in ("Value", "ClassLabel")]
    frame = dataset.with_format(None).select_columns(names).to_pandas()
    for name in (each for each in names if kinds[each] == "ClassLabel"):
        frame[name] = frame[name].map(dict(enumerate(dataset.features[name].names)))
    return from_frame(frame, "the data set")


def labels_in_columns(dataset: Any, picture_column: str, options: TableOptions) -> list[Truth | None]:
    """Returns each item's label, or None if it has none."""
    table = as_table(dataset)
    if not options.label_columns and not possible_readings(table, picture_column):
        return [None] * len(dataset)
    reading, _ = choose_reading(table, picture_column, options)
    return [each if isinstance(each, Truth) else None for each in read_labels(table, reading, options.outputs)]
