"""The registry of the kinds of map. It finds a kind's declaration by name, and lists all kinds for the page."""

from functools import cache
from importlib import import_module

from typing_extensions import TypedDict

from vitdemo.errors import check_choice
from vitdemo.explaining import kinds
from vitdemo.explaining.class_map_kind import class_map_kind
from vitdemo.explaining.kinds import KINDS
from vitdemo.explaining.map_kind import KindFamily, KindOption, MapKind
from vitdemo.maps.class_maps import CLASS_MAPS, DEFAULT_NAMES, class_map_method
from vitdemo.model.capabilities import Capabilities


class KindListing(TypedDict):
    """What the page knows about a kind of map. `MapKind` explains the fields."""

    name: str
    label: str
    description: str
    family: str
    needs: list[str]
    options: list[KindOption]
    can_be_tested: bool
    takes_second_picture: bool


class FamilyListing(TypedDict):
    """What the page knows about a family of kinds. A family has the name of its first kind."""

    name: str
    label: str
    label_for_values: str | None
    description: str
    in_compare: bool


def registered_name(name: str) -> str:
    """Returns the name under which `KINDS` lists this kind of map, or raises an `InputError` if there is none."""
    name = CLASS_MAPS[0] if name in DEFAULT_NAMES else name
    check_choice("kind of map", name, KINDS)
    return name


@cache
def map_kind(name: str) -> MapKind:
    name = registered_name(name)
    if name in CLASS_MAPS:
        return class_map_kind(class_map_method(name))
    return import_module(f"{kinds.__name__}.{name}").KIND


def kinds_that_take(option: KindOption) -> list[str]:
    return [name for name in KINDS if option in map_kind(name).options]


def can_show(capabilities: Capabilities, kind: str) -> bool:
    return all(need in capabilities for need in map_kind(kind).needs)


def default_kind(capabilities: Capabilities) -> str:
    """Returns the kind of map that a model with these capabilities opens on."""
    conditions = {name: map_kind(name).default_for for name in KINDS}
    candidates = {name: needs for name, needs in conditions.items() if needs is not None}
    possible = [name for name, needs in candidates.items() if all(need in capabilities for need in needs)]
    return max(possible, key=lambda name: len(candidates[name]))


def kind_listings() -> list[KindListing]:
    family_names = _family_names()
    return [
        KindListing(
            name=name,
            label=kind.label,
            description=kind.description,
            family=family_names[kind.family],
            needs=list(kind.needs),
            options=list(kind.options),
            can_be_tested=kind.can_be_tested,
            takes_second_picture=kind.takes_second_picture,
        )
        for name, kind in zip(KINDS, map(map_kind, KINDS), strict=True)
    ]


def family_listings() -> list[FamilyListing]:
    """Returns the families in the order of their buttons."""
    return [
        FamilyListing(
            name=name,
            label=family.label,
            label_for_values=family.label_for_values,
            description=family.description,
            in_compare=family.in_compare,
        )
        for family, name in sorted(_family_names().items(), key=lambda item: item[0].position)
    ]


def _family_names() -> dict[KindFamily, str]:
    names: dict[KindFamily, str] = {}
    for name in KINDS:
        names.setdefault(map_kind(name).family, name)
    return names
