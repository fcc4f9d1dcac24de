"""Finds a table's labels and reads them: names, class numbers, one-hot columns, or a regressor's true values."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from vitdemo.data.labelled_pictures import NO_CLASS, DataClass, measured_values_refusal
from vitdemo.data.table_options import OptionNeeded, TableOptions
from vitdemo.data.tables.column_names import is_bookkeeping, is_label_name, is_picture_name, is_split_name, plain
from vitdemo.data.tables.numbers import looks_numeric, read_numbers, without_decimals
from vitdemo.data.tables.split_column import NO, YES, as_flag, split_columns
from vitdemo.data.tables.table import Table
from vitdemo.errors import InputError
from vitdemo.text import quoted

ONE_HOT_SHARE = 0.9  # Columns of 0 and 1 are one-hot if at least this share of the rows has exactly one 1.
MANY_ROWS = 20  # In a longer table, a column in which no cell repeats does not hold classes.
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_NOT_A_NUMBER = re.compile(r"nan|-?inf|n/a", re.IGNORECASE)  # Among class numbers, these mark a missing label.
_BETWEEN_LABELS = re.compile(r"[ ,;|]+")

Reading = tuple[str, ...]  # the columns of one way to read the labels


class Truth(NamedTuple):
    data_class: DataClass
    values: tuple[float, ...] = ()


class NoLabels(InputError):
    """The table has no labels, as that of a competition's test pictures has none."""


def possible_readings(table: Table, picture_column: str, outputs: tuple[str, ...] = ()) -> list[Reading]:
    """Returns each column, or set of one-hot columns, that could hold the labels."""
    taken = {picture_column, *split_columns(table)}
    names = [
        name
        for name, cells in table.columns.items()
        if name not in taken and any(cells) and not (is_bookkeeping(name, cells) or is_split_name(name))
    ]
    if outputs:
        return [(name,) for name in names if _is_numeric(table.columns[name]) and not is_picture_name(name)]
    flags = tuple(name for name in names if _holds_flags(table.columns[name]))
    one_hot = [flags] if len(flags) > 1 and _is_one_hot(table, flags) else []
    singles = [name for name in names if not (one_hot and name in flags)]
    likely = [name for name in singles if is_label_name(name) or _could_be_classes(name, table.columns[name])]
    return one_hot + [(name,) for name in (likely if likely or one_hot else singles)]


def choose_reading(
    table: Table, picture_column: str, options: TableOptions, given_for_test: Collection[str] = ()
) -> tuple[Reading, list[str]]:
    """Returns the columns that hold the labels, and a note if others could have.

    `given_for_test` are the columns that a competition gives for its test pictures, so they are not the labels.
    """
    if options.label_columns:
        try:
            return tuple(map(table.column, options.label_columns)), []
        except InputError as error:
            raise NoLabels(str(error)) from error
    by_plain_name = {plain(name): name for name in table.columns}
    if options.outputs and all(plain(name) in by_plain_name for name in options.outputs):
        return tuple(by_plain_name[plain(name)] for name in options.outputs), []
    if len(options.outputs) > 1:
        raise InputError(
            f"The model predicts {quoted(options.outputs)}. Give {table.name} columns of those names, or name the "
            f"columns in that order with --label-column or label_column=. {table.list_columns()}"
        )
    if not (readings := possible_readings(table, picture_column, options.outputs)):
        kind = "numbers, which a regressor needs" if options.outputs else "labels"
        raise NoLabels(f"{table.title} has no column of {kind}. {table.list_columns()}")
    withheld = [each for each in readings if not set(each) <= set(given_for_test)] or readings
    likeliest = [each for each in withheld if len(each) > 1 or is_label_name(each[0])] or withheld
    if not options.outputs:
        likeliest = _without_numbered_twin(table, likeliest)
    if len(likeliest) > 1:
        raise OptionNeeded(f"Several columns of {table.name} could hold the labels.", "label_column", readings)
    [chosen] = likeliest
    if not options.outputs and len(chosen) == 1:
        _refuse_several_labels(table, chosen[0])
    note = f"The labels were read from {quoted(chosen)} in {table.name}."
    return chosen, [note] if len(readings) > 1 else []


def read_labels(table: Table, reading: Reading, outputs: tuple[str, ...] = ()) -> list[Truth | str]:
    """Returns each row's label, or a sentence that says why it has none."""
    if held := [name for name in reading if name not in table.columns]:
        raise InputError(f"The column {quoted(held)} of {table.name} holds pictures, not labels.")
    if outputs:
        return _read_values(table, reading, outputs)
    return _read_one_hot(table, reading) if len(reading) > 1 else _read_classes(table, reading[0])


def label_texts(table: Table, reading: Reading) -> list[str]:
    """Returns each row's label as text, which is empty if it has none. Unlike `read_labels`, it refuses nothing."""
    if len(reading) == 1:
        return [without_decimals(cell) for cell in table.columns[reading[0]]]
    return [reading[ones[0]] if len(ones) == 1 else "" for ones in _places_of_ones(table, reading)]


def divide_alike(pairs: Iterable[tuple[str, str]]) -> bool:
    """Returns whether each first name always goes with the same second name, and the reverse."""
    distinct = set(pairs)
    return len(distinct) == len({first for first, _ in distinct}) == len({second for _, second in distinct})


def _read_classes(table: Table, column: str) -> list[Truth | str]:
    if _holds_measurements(table.columns[column]):
        raise measured_values_refusal(f"The column {quoted([column])} of {table.name}")
    texts = label_texts(table, (column,))
    names = {text for text in set(texts) if text and not _SPREADSHEET_ERROR.fullmatch(text)}
    numbers = {name for name in names if name.isdecimal() and len(name) < 10}
    if are_numbers := (len(numbers) > 1 and all(map(_NOT_A_NUMBER.fullmatch, names - numbers))) or names == numbers:
        names = numbers
    truths = {name: Truth(DataClass((name,), int(name) if are_numbers else None)) for name in names}
    return [truths.get(text, "Its row has no label.") for text in texts]


def _read_one_hot(table: Table, reading: Reading) -> list[Truth | str]:
    if others := [name for name in reading if not _holds_flags(table.columns[name])]:
        raise InputError(f"Several label columns must be one-hot, but there is more than 0 and 1 in {quoted(others)}.")
    truths = [Truth(DataClass((name,), number)) for number, name in enumerate(reading)]

    def problem(ones: list[int]) -> str:
        names = quoted(reading[place] for place in ones)
        return f"Its row has several labels, {names}." if ones else "Its row has no label."

    return [truths[ones[0]] if len(ones) == 1 else problem(ones) for ones in _places_of_ones(table, reading)]


def _read_values(table: Table, reading: Reading, outputs: tuple[str, ...]) -> list[Truth | str]:
    if len(reading) != len(outputs):
        raise InputError(f"The model predicts {quoted(outputs)}, so name one column of {table.name} for each.")
    truths: list[Truth | str] = []
    for place, row in enumerate(zip(*(read_numbers(table, name) for name in reading), strict=True)):
        if None in row:
            cell = table.columns[reading[row.index(None)]][place]
            truths.append(f"Its value is not a number: {quoted([cell[:40]])}." if cell else "Its row has no value.")
        else:
            truths.append(Truth(NO_CLASS, row))
    return truths


def _is_yes(cell: str) -> bool:
    return cell != "0" and as_flag(cell) in YES


def _holds_flags(cells: list[str]) -> bool:
    """Returns whether a column holds yes and no. A few cells may hold words, such as a spreadsheet's errors."""
    others = {cell: count for cell, count in Counter(cells).items() if as_flag(cell) not in {"", *YES, *NO}}
    return 5 * sum(others.values()) < len(cells) and not any(map(looks_numeric, others))


def _places_of_ones(table: Table, names: Reading) -> list[list[int]]:
    rows = zip(*(table.columns[name] for name in names), strict=True)
    return [[place for place, cell in enumerate(row) if _is_yes(cell)] for row in rows]


def _is_one_hot(table: Table, names: Reading) -> bool:
    filled = map(any, zip(*(table.columns[name] for name in names), strict=True))
    counts = [len(ones) for ones, is_filled in zip(_places_of_ones(table, names), filled, strict=True) if is_filled]
    return counts.count(1) >= ONE_HOT_SHARE * len(counts)


def _is_numeric(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(map(looks_numeric, filled)) > len(filled)


def _holds_measurements(cells: list[str]) -> bool:
    has_fractions = any(
        re.search(r"[.,][0-9]*[1-9]", cell) for cell in map(without_decimals, set(cells)) if looks_numeric(cell)
    )
    return has_fractions and _is_numeric(cells)


def _could_be_classes(name: str, cells: list[str]) -> bool:
    never_repeats = len(set(cells)) == len(cells) and (len(cells) > MANY_ROWS or is_picture_name(name))
    return not never_repeats and not _holds_measurements(cells)


def _without_numbered_twin(table: Table, readings: list[Reading]) -> list[Reading]:
    """Keeps one of two readings if they are the same classes, as names and as numbers or one-hot columns."""
    if len(readings) == 2:
        texts = [label_texts(table, each) for each in readings]
        named = [each for each, cells in zip(readings, texts, strict=True) if not _is_numeric(cells)]
        if texts[0] == texts[1]:
            return readings[:1]
        if len(named) == 1 and divide_alike(zip(*texts, strict=True)):
            return named
    return readings


def _refuse_several_labels(table: Table, column: str) -> None:
    """Refuses cells such as "rust scab" beside "rust" and "scab". Naming the column says that they are meant so."""
    names = set(table.columns[column])
    for name in sorted(names):
        words = set(_BETWEEN_LABELS.split(name))
        if len(words) > 1 and (words <= names or "|" in name) and not looks_numeric(name):
            raise OptionNeeded(
                f"{table.title} seems to give a picture several labels, as in {quoted([name])}, and vitdemo takes one. "
                "To make each combination a class of its own, name the column.",
                "label_column",
                [column],
            )
