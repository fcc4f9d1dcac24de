"""Reads the terms in `glossary.toml`. Run as a program, it prints them as the manual's page, docs/glossary.md."""

import sys
import textwrap
import tomllib
from importlib.resources import files

from typing_extensions import TypedDict

PAGE_OPENING = """\
# Glossary

The page explains these terms too. Point at a word with a dotted underline, tap it, or reach it with the Tab key.

To change a definition, edit `vitdemo/glossary.toml` and run `python -m vitdemo.glossary > docs/glossary.md`."""


class Term(TypedDict):
    """One entry of the glossary."""

    name: str
    definition: str
    also: list[str]  # These are other spellings of the name.
    only_with: list[str]  # If there are any, the term is recognised only in a sentence with one of these words.


def glossary() -> list[Term]:
    entries = tomllib.loads(files("vitdemo").joinpath("glossary.toml").read_text("utf-8"))
    return [
        Term(name=name, definition=each["definition"], also=each.get("also", []), only_with=each.get("only_with", []))
        for name, each in entries.items()
    ]


def manual_page() -> str:
    """Returns the terms in alphabetical order, as Markdown."""
    sections = [
        f"### {term['name']}\n\n{textwrap.fill(term['definition'], 120, break_on_hyphens=False)}"
        for term in sorted(glossary(), key=lambda term: term["name"].lower())
    ]
    return "\n\n".join([PAGE_OPENING, *sections]) + "\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(manual_page().encode())
