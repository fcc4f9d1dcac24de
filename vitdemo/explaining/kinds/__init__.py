"""The kinds of map other than class maps, and the list of the names of all kinds.

To add a kind, put one file in this folder that defines `KIND`, a `MapKind`. The file's name becomes the kind's name.
This module does not import torch, so that `vitdemo explain --help` can list the names at once.
"""

import pkgutil

from vitdemo.maps.class_maps import CLASS_MAPS

_FILES = sorted(module.name for module in pkgutil.iter_modules(__path__))
KINDS = tuple(dict.fromkeys(["rollout", "classic", *_FILES, *CLASS_MAPS]))  # The two rollouts come first.
