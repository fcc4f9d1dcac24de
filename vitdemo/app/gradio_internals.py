"""Every use of Gradio's undocumented parts, so that an upgrade of Gradio has one file to check.

tests/test_gradio_internals.py has a test for each of them, which fails if Gradio changes. requirements.txt allows only
the minor release of Gradio on which those tests have passed.
"""

import os
import re
from abc import ABCMeta
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.component_meta import ComponentMeta, updateable
from gradio.data_classes import JsonData
from gradio.route_utils import is_cross_origin_browser_request
from gradio.routes import App
from gradio.utils import get_upload_folder
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp

Server = App  # the FastAPI app that Gradio builds around Blocks

API_PREFIX = "/gradio_api"
UPLOAD_ROUTE = f"{API_PREFIX}/upload"
SERVER_FUNCTIONS_ROUTE = f"{API_PREFIX}/component_server"
# These routes serve stored files or fetch URLs. Through them, anyone who has an upload's address can read it.
FILE_ROUTES = re.compile(rf"{API_PREFIX}/(file[=/]|proxy=|stream/|process_recording|deep_link|run-history)")


async def is_logged_in(request: Request) -> bool:
    """Returns whether the request passes the server's `auth=`. Without `auth=`, every request does."""
    return await request.app.is_authenticated(request)


def is_cross_origin(request: Request) -> bool:
    """Returns whether a browser sent the request for a page of another site."""
    return is_cross_origin_browser_request(request)


def blocks_of(server: Server) -> gr.Blocks:
    """Returns the outermost Blocks that the server shows. `gradio app.py` replaces them when a file changes."""
    return server.get_blocks()


def is_on_page(server: Server, component: gr.HTML) -> bool:
    return component in blocks_of(server).blocks.values()


def add_routes(server: Server, routes: Sequence[Route]) -> None:
    """Adds routes to a running server, ahead of Gradio's own. They replace any routes with the same paths."""
    paths = {each.path for each in routes}
    others = [each for each in server.router.routes if getattr(each, "path", None) not in paths]
    server.router.routes = [*routes, *others]


def wrap_middleware(server: Server, wrap: Callable[[ASGIApp], ASGIApp]) -> None:
    """Puts middleware in front of a server that has started, which `add_middleware` refuses to do."""
    assert server.middleware_stack, "The server must have started."
    server.middleware_stack = wrap(server.middleware_stack)


def upload_folder() -> Path:
    """Returns Gradio's folder for uploads. An event accepts and returns only files that are inside it."""
    return Path(get_upload_folder())


def save_uploads_in(server: Server, folder: Path) -> None:
    server.uploaded_file_dir = str(folder)


def disable_event_statistics(blocks: gr.Blocks) -> None:
    """Stops Gradio from building a pandas table after each event, which it does even with monitoring off."""
    blocks._queue.ANAYLTICS_CACHE_FREQUENCY = 2**62  # the spelling is Gradio's


@contextmanager
def keeping_hub_telemetry() -> Iterator[None]:
    """Undoes a side effect of `analytics_enabled=False`, which turns off the Hub's telemetry for the whole process."""
    was_set = "HF_HUB_DISABLE_TELEMETRY" in os.environ
    yield
    if not was_set:
        os.environ.pop("HF_HUB_DISABLE_TELEMETRY", None)


class ComponentWithoutStub(ComponentMeta):
    """A metaclass for components. Gradio's own writes a .pyi file beside the component's module at every import."""

    def __new__(cls, name: str, bases: tuple[type, ...], attributes: dict[str, Any]) -> Any:
        return ABCMeta.__new__(cls, name, bases, attributes | {"__init__": updateable(attributes["__init__"])})


def file_input(label: str) -> gr.File:
    """Returns a hidden input that gives an upload's path. A plain `gr.File` leaks a temporary file at each call."""
    component: Any = gr.File(label=label, visible=False)
    component.preprocess = lambda payload: payload and payload.path
    return component


def raw_input(label: str) -> gr.Textbox:
    """Returns a hidden input that gives whatever JSON was sent. A plain `gr.Textbox` turns it into a string."""
    component: Any = gr.Textbox(label=label, visible=False)
    component.preprocess = lambda payload: payload
    return component


def json_output() -> gr.JSON:
    """Returns a hidden output that sends its value as it is. A plain `gr.JSON` copies and validates every number."""
    component: Any = gr.JSON(visible=False)
    component.postprocess = JsonData.model_construct
    return component


def refuse_urls(inputs: Sequence[Any]) -> None:
    """Makes the inputs accept only uploaded files. Gradio would download a URL in any input, however large."""

    async def uploads_only(path: str) -> str:
        if not Path(path).is_file():  # Gradio has already refused any path outside its upload folder.
            raise gr.Error("Upload the picture itself. The server does not fetch URLs.", print_exception=False)
        return path

    for component in inputs:
        component.async_move_resource_to_block_cache = uploads_only
