"""Reads Inside's sentences from `wording.toml`, and fills in their placeholders."""

import tomllib
from functools import reduce
from importlib.resources import files
from operator import getitem
from typing import Any

SECTIONS = tomllib.loads(files(__package__).joinpath("wording.toml").read_text("utf-8"))


class Wording:
    """One section of `wording.toml`, together with the values of its placeholders."""

    def __init__(self, section: str, **values: object) -> None:
        self.section, self.values = section, values

    def __call__(self, key: str, **values: object) -> str:
        """Returns the text under a key such as "figure.table". `values` add to those of the section."""
        return self._template(key).format(**self.values | values)

    def __contains__(self, key: str) -> bool:
        return key in SECTIONS[self.section]

    def cells(self, key: str) -> list[str]:
        """Returns the list of texts under a key, such as the headings of a table."""
        return [template.format(**self.values) for template in self._template(key)]

    def _template(self, key: str) -> Any:
        return reduce(getitem, key.split("."), SECTIONS[self.section])


names = Wording("names")
