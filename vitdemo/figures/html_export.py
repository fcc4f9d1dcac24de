"""An explanation as one HTML file that needs no server. It runs the app's own viewer."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from string import Template
from typing import Any

from vitdemo.explaining.explanation import Explanation
from vitdemo.explaining.view import View
from vitdemo.figures.payload import encode, encode_overlays, encode_patch_maps, jpeg, patch_maps_bytes, viewer_payload

WEB = Path(__file__).parents[1] / "web"
MOST_PATCH_MAPS = 16_000_000


def html_page(explanation: Explanation, view: View, most_patch_maps: int = MOST_PATCH_MAPS) -> bytes:
    return page_with("viewer/export.html", with_all_maps(explanation, view, most_patch_maps))


def with_all_maps(explanation: Explanation, view: View, most_patch_maps: int) -> dict[str, Any]:
    """With a map for each class on show and for each patch. Past so many bytes, only one layer has the patches'."""
    contents = self_contained(explanation, view)
    result = contents["result"]
    if not view.is_class_map:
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
    """One of the pages in web/, with this data in it, and with the styles and scripts of these folders."""
    page = Template((WEB / template).read_text("utf-8")).substitute(
        style="".join(file.read_text("utf-8") for folder in folders for file in sorted((WEB / folder).glob("*.css"))),
        import_map=json.dumps({"imports": _modules(folders)}),
        data=as_script_json(data),
        **more,
    )
    return page.encode()


def as_script_json(data: Any) -> str:
    """So that no name of a class or a file can end the script that it stands in."""
    return json.dumps(data).replace("<", "\\u003c")


def _modules(folders: Sequence[str]) -> dict[str, str]:
    """For an import map: each module as a data URL, under its path.

    They stay modules, and the browser links them. A data URL has no folder, so "./dom.js" is "viewer/dom.js" there.
    """
    urls = {}
    for folder in folders:
        for file in sorted((WEB / folder).glob("*.js")):
            source = file.read_text("utf-8").replace('from "./', f'from "{folder}/').replace('from "../', 'from "')
            urls[f"{folder}/{file.name}"] = f"data:text/javascript;base64,{encode(source.encode())}"
    return urls


def self_contained(explanation: Explanation, view: View) -> dict[str, Any]:
    """What web/viewer/standalone.js needs to show an explanation outside the app."""
    return {
        "result": viewer_payload(explanation, view),
        "picture": encode(jpeg(explanation.image)),
        "overlays": encode_overlays(),
        "view": asdict(view),
    }
