"""Seeded random scenes, each written out for every interface: as the page's address, and for the library."""

import io
import random
from dataclasses import dataclass, fields
from typing import get_args
from urllib.parse import urlencode

from PIL import Image

import vitdemo
from tests.helpers import model
from vitdemo.explaining.kinds import KINDS
from vitdemo.explaining.map_kind import KindOption
from vitdemo.explaining.registry import map_kind
from vitdemo.maps.class_maps import CLASS_MAPS

SHAPES = {"square": (380, 380), "wide": (400, 267), "tall": (300, 533)}
MODELS = ("vit-ti16", "vit-ti16", "vit-ti16", "hybrid-ti", "dinov2-s")  # the cheapest is chosen most often
BESIDE = (("vit-ti16", 28), ("vit-ti16", 56), ("hybrid-ti", 32), ("resnet50", 32))
PATCHES = 12  # every grid here has at least so many
# A script that opens a scene as Back does. Unlike a link, its query may name one of the visitor's own photos.
GO_TO = """query => {
  history.pushState({ vitdemo: { query } }, "");
  dispatchEvent(new PopStateEvent("popstate", { state: history.state }));
}"""


def photo(shape):
    """Returns the bytes of a JPEG file of this shape, cut from an example."""
    example = {"square": "dog", "wide": "car", "tall": "parrot"}[shape]
    Image.open(vitdemo.EXAMPLES / f"{example}.jpg").resize(SHAPES[shape]).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


@dataclass(frozen=True)
class Scene:
    model: str
    patch_size: int
    adapted: bool
    choices: dict  # the page remembers every field of a View, whatever the kind of map
    edits: vitdemo.Edits
    second: str  # the example beside the photo in the Features view
    beside: tuple  # Compare's further set-ups. The first is the twin of the scene's own.
    compare_kind: str
    depth: float
    spot: tuple

    @property
    def view(self):
        ignored = set(get_args(KindOption)) - set(map_kind(self.choices["kind"]).options)
        return vitdemo.View(**{name: value for name, value in self.choices.items() if name not in ignored})

    def explain(self, picture):
        loaded = model(self.model, "auto")
        return vitdemo.explain(loaded, picture, self.patch_size, edits=self.edits, adapted=self.adapted)

    def compare(self, picture):
        setups = [(model(name, "auto"), size) for name, size in ((self.model, self.patch_size), *self.beside)]
        return vitdemo.compare(setups, picture, self.edits, adapted=self.adapted)

    def query(self, picture, tab):
        """Returns the query of the page's address, for a picture of that name."""
        choices, edits = self.choices, self.edits
        on_by_default = {"adapter": self.adapted, "grid": choices["grid_lines"], "positions": edits.positions}
        values = {
            **{"example": picture, "model": self.model, "patch": self.patch_size, "second": self.second, "tab": tab},
            **{"view": choices["kind"], "class": choices["target"], "keep": choices["patch"]},
            **{name: choices[name] for name in ("against", "fine", "look", "fusion", "discard", "sinks", "opacity")},
            **{name: None if choices[name] is None else choices[name] + 1 for name in ("layer", "head")},
            **{"shift": edits.shift, "erased": edits.erased, "shuffle": edits.shuffle},
            "heads-off": tuple(f"{layer + 1}.{head + 1}" for layer, head in edits.heads),
            "layers-off": tuple(layer + 1 for layer in edits.layers),
            "neurons-off": tuple(f"{layer + 1}.{index + 1}" for layer, index in edits.neurons),
            **{key: False for key, is_on in on_by_default.items() if not is_on},
            **{"compare": self.compare_kind, "depth": self.depth, "spot": self.spot},
            "beside": tuple(f"{name}*{size}" for name, size in self.beside),
        }
        return urlencode({key: _as_text(value) for key, value in values.items() if value not in (None, ())})


def _as_text(value):
    if isinstance(value, bool):
        return "on" if value else "off"
    return ",".join(map(str, value)) if isinstance(value, tuple) else value


def random_scene(seed):
    """Successive seeds go through all the kinds of map, and every other choice is random."""
    rng, kind = random.Random(seed), KINDS[seed % len(KINDS)]

    def sometimes(value, otherwise=None):
        return rng.choice([value, otherwise])

    needs_classes = kind in CLASS_MAPS
    name = rng.choice([name for name in MODELS if model(name, "auto").labels or not needs_classes])
    has_classes = bool(model(name, "auto").labels)
    size = rng.choice([size for size in model(name, "auto").patch_sizes if 28 <= size <= 56])
    target = sometimes(rng.randrange(500)) if has_classes else None
    choices = {
        "kind": kind,
        "layer": sometimes(rng.randrange(12)),
        "patch": sometimes(rng.randrange(PATCHES)),
        "head": sometimes(rng.randrange(3)),
        "fusion": rng.choice(["mean", "max", "min"]),
        "discard": sometimes(0.5, 0),
        "target": target,
        "against": None if target is None else sometimes(rng.randrange(500, 1000)),
        "sinks": sometimes(True, False),
        "opacity": rng.choice([0.3, 0.6, 0.9]),
        "grid_lines": sometimes(True, False),
        "fine": rng.random() < 0.3,
        "look": rng.choice(["heat", "heat", "spotlight", "photo"]),
    }
    assert choices.keys() == {field.name for field in fields(vitdemo.View)}
    edits = {
        "shift": sometimes((rng.randint(-20, 20), rng.randint(-20, 20)), (0, 0)),
        "shuffle": sometimes(rng.randrange(100)),
        "erased": sometimes(tuple(rng.sample(range(PATCHES), 3)), ()),
        "positions": rng.random() < 0.8,
    }
    parts = random.Random(-seed - 1)
    edits |= {
        "heads": tuple((parts.randrange(12), parts.randrange(3)) for _ in range(parts.choice([0, 1, 3]))),
        "layers": tuple(parts.sample(range(12), parts.choice([0, 0, 1]))),
        "neurons": tuple((parts.randrange(12), parts.randrange(768)) for _ in range(parts.choice([0, 2]))),
    }
    assert edits.keys() == {field.name for field in fields(vitdemo.Edits)}
    return Scene(
        name,
        size,
        sometimes(True, False),
        choices,
        vitdemo.Edits(**edits),
        sometimes("balloon"),
        ((name, size), rng.choice(BESIDE)),
        rng.choice(["rollout", "features", *["class"] * has_classes]),
        rng.choice([0.25, 0.5, 1]),
        sometimes((round(rng.random(), 2), round(rng.random(), 2))),
    )
