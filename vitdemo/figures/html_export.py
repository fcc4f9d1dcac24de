"""Builds HTML files that need no server, from the scripts and styles in web/ and the data that they show."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from string import Template
from typing import Any, NotRequired

from typing_extensions import TypedDict

from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.figures.payload import (
    ViewerPayload,
    encode,
    encode_overlays,
    encode_patch_maps,
    jpeg,
    patch_maps_bytes,
    viewer_payload,
)

WEB = Path(__file__).parents[1] / "web"
LINKER = WEB / "link-modules.js"
MOST_PATCH_MAPS = 16_000_000  # bytes


class ViewerSettings(TypedDict):
    """What web/viewer/standalone.js starts from, whichever explanations it then shows."""

    overlays: dict[str, list[str]]
    view: dict[str, str | float | bool | None]  # the fields of the `View` to open on


class ExplainedPicture(TypedDict):
    result: ViewerPayload
    picture: str  # a JPEG in base 64


class SelfContained(ViewerSettings, ExplainedPicture):
    """All that the viewer needs to show an explanation outside the app."""

    of_classes: NotRequired[dict[int, ViewerPayload]]  # the map of each other listed class, by its index


def html_page(explanation: Explanation, view: View, most_patch_maps: int = MOST_PATCH_MAPS) -> bytes:
    return page_with("viewer/export.html", with_all_maps(explanation, view, most_patch_maps))


def with_all_maps(explanation: Explanation, view: View, most_patch_maps: int) -> SelfContained:
    """Returns `self_contained` with a map for each listed class and for each patch.

    If the maps of single patches would exceed `most_patch_maps` bytes, only the layer on show gets them.
    """
    contents = self_contained(explanation, view)
    result = contents["result"]
    if view.takes("patch"):
        do_all_fit = patch_maps_bytes(explanation, view) <= most_patch_maps
        result["patch_maps"] = encode_patch_maps(
            explanation, view, None if do_all_fit else view.shown_layer(result["maps"])
        )
    kind = view.kind if view.is_class_map else "class"
    contents["of_classes"] = {
        row["index"]: viewer_payload(explanation, View(kind, target=row["index"], sinks=view.sinks))
        for row in result["classes"]
        if row["index"] != result["target"]
    }
    return contents


def page_with(template: str, data: Any, folders: Sequence[str] = ("viewer",), **more: str) -> bytes:
    """Returns a template from web/, filled with this data and with the styles and scripts of these folders."""
    page = Template((WEB / template).read_text("utf-8")).substitute(
        style="".join(web_sources(folders, ".css").values()),
        modules=as_script_json(web_sources(folders, ".js")),
        linker=LINKER.read_text("utf-8"),
        data=as_script_json(data),
        **more,
    )
    return page.encode()


def as_script_json(data: Any) -> str:
    """Returns JSON that is safe inside a script element, even if a class or a file is named `</script>`."""
    return json.dumps(data).replace("<", "\\u003c")


def web_sources(folders: Sequence[str], suffix: str) -> dict[str, str]:
    """Returns the text of each file with this suffix in these folders of web/, by its path there."""
    files = (file for folder in folders for file in sorted((WEB / folder).glob(f"*{suffix}")))
    return {f"{file.parent.name}/{file.name}": file.read_text("utf-8") for file in files}


def self_contained(explanation: Explanation, view: View) -> SelfContained:
    return {**explained_picture(explanation, view), **viewer_settings(view)}


def explained_picture(explanation: Explanation, view: View) -> ExplainedPicture:
    return {"result": viewer_payload(explanation, view), "picture": encode(jpeg(explanation.image))}


def viewer_settings(view: View) -> ViewerSettings:
    return {"overlays": encode_overlays(), "view": asdict(view)}
