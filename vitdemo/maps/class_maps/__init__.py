"""The methods that map the evidence for one class, and the look-up of a method by its name.

To add a method, put one file in this folder that defines `METHOD`. The file's name becomes the method's name.
This module does not import torch, so that `vitdemo explain --help` can list the names at once.
"""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

from vitdemo.errors import check_choice

if TYPE_CHECKING:
    from vitdemo.maps.class_map_method import ClassMapMethod

DEFAULT_NAMES = ("class", "vitdemo")  # Both name the method in default.py.
_OTHER_NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.name != "default")
CLASS_MAPS = ("class", *_OTHER_NAMES)


def class_map_method(name: str) -> "ClassMapMethod":
    if name in DEFAULT_NAMES:
        name = "default"
    else:
        check_choice("method", name, ("vitdemo", *_OTHER_NAMES))
    return import_module(f"{__name__}.{name}").METHOD
