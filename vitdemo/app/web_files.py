"""Serves the scripts and styles in web/, and writes the scripts with which a Gradio component loads them."""

import hashlib
import json
from functools import cache
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from vitdemo.app.routing import PREFIX, route
from vitdemo.errors import check_choice
from vitdemo.figures.html_export import LINKER, WEB, web_sources

TABS = ("explore", "compare", "inside", "train")
# The folders of web/ that each bundle holds. Their styles apply in this order.
BUNDLES = {"viewer": ("viewer",), "page": ("viewer", "core", "scene", "pictures", "talks", "widgets", "tabs")}
PAGE_ENTRY = "tabs/page.js"


@cache
def _bundle(name: str) -> bytes:
    """Returns all scripts and styles as one JSON object, because a request for each would be slow on a slow link."""
    return json.dumps(web_sources(BUNDLES[name], ".js") | web_sources(BUNDLES[name], ".css")).encode()


def web_route() -> Route:
    def send(request: Request) -> Response:
        check_choice("bundle", name := request.path_params["name"], tuple(BUNDLES))
        forever = {"Cache-Control": "private, max-age=31536000, immutable"}
        return Response(_bundle(name), media_type="application/json", headers=forever)

    return route("GET", "/web/{name}", send, compression=9)


def page_markup() -> str:
    tabs = "".join((WEB / "tabs" / f"{name}.html").read_text("utf-8") for name in TABS)
    return (WEB / "tabs" / "page.html").read_text("utf-8").replace("<!-- the tabs -->", tabs)


@cache
def files_to_load(bundle: str) -> dict[str, Any]:
    """Returns the addresses that web/load.js fetches. The bundle's has a hash, so a browser may cache it forever."""
    return {"api": PREFIX[1:], "bundle": f"web/{bundle}?v={hashlib.sha256(_bundle(bundle)).hexdigest()[:12]}"}


def loading_script(entry: str) -> str:
    """Returns a component's `js_on_load`, which calls the server function `connect` and then `start` in `entry`."""
    return f"{_loader()}loadComponent({json.dumps(entry)}, {{ element, server, props, watch, trigger }});"


def early_script() -> str:
    """Returns a script for the page's head that fetches the bundle early. Our routes must already be in place."""
    return f"<script>{{{_loader()}fetchEarly({json.dumps(PAGE_ENTRY)}, {json.dumps(files_to_load('page'))});}}</script>"


def _loader() -> str:
    return LINKER.read_text("utf-8") + (WEB / "load.js").read_text("utf-8")
