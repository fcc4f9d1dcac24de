"""The scripts and styles in web/: how they are served, and how a component loads them."""

import hashlib
import json
from functools import cache
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from vitdemo.app.routing import PREFIX, route
from vitdemo.errors import check_choice
from vitdemo.figures.html_export import WEB

TABS = ("explore", "compare", "inside", "train")
# The folders of web/ that each bundle holds. Their styles apply in this order.
BUNDLES = {"viewer": ("viewer",), "page": ("viewer", "core", "scene", "pictures", "talks", "widgets", "tabs")}
PAGE_ENTRY = "tabs/page.js"
_SOURCES = (".js", ".css")


@cache
def _bundle(name: str) -> bytes:
    """Each script and style by its path, in one file: on a slow link, a request for each would be a long wait."""
    files = (file for folder in BUNDLES[name] for file in sorted((WEB / folder).iterdir()))
    sources = {f"{file.parent.name}/{file.name}": file.read_text("utf-8") for file in files if file.suffix in _SOURCES}
    return json.dumps(sources).encode()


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
    """For web/load.js. The address changes with the files, so that a browser may keep them for good."""
    return {"api": PREFIX[1:], "bundle": f"web/{bundle}?v={hashlib.sha256(_bundle(bundle)).hexdigest()[:12]}"}


def loading_script(entry: str) -> str:
    """A component's `js_on_load`. It calls the server function `connect`, and then `start` of the module `entry`."""
    return f"{_loader()}loadComponent({json.dumps(entry)}, {{ element, server, props, watch, trigger }});"


def early_script() -> str:
    """For the head of a server that is all ours, whose routes are there before the page's first call."""
    return f"<script>{{{_loader()}fetchEarly({json.dumps(PAGE_ENTRY)}, {json.dumps(files_to_load('page'))});}}</script>"


def _loader() -> str:
    return (WEB / "load.js").read_text("utf-8")
