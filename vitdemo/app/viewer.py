"""`Viewer` is a Gradio component that shows an explanation: the picture with its map, the layers and the classes."""

import json
import secrets
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal
from weakref import WeakValueDictionary

import gradio as gr

from vitdemo.app import limits
from vitdemo.app.gradio_internals import ComponentWithoutStub, add_routes
from vitdemo.app.protocol.parsing import Bounded, parse
from vitdemo.app.protocol.refusals import Busy, as_reply
from vitdemo.app.protocol.replies import Reply
from vitdemo.app.protocol.requests import MapRequest
from vitdemo.app.services.lru_cache import LRUCache
from vitdemo.app.tabs.explore import QUESTIONS
from vitdemo.app.web_files import files_to_load, loading_script, web_route
from vitdemo.app.zero_gpu import register_gpu_function
from vitdemo.errors import InputError, check_type
from vitdemo.explaining.explanation import Explanation, bytes_held
from vitdemo.explaining.view import View
from vitdemo.figures.html_export import SelfContained, self_contained, with_all_maps
from vitdemo.figures.payload import INLINE_BYTES
from vitdemo.files.disk import atomic_write
from vitdemo.model.hardware import device_lock

Value = Explanation | tuple[Explanation, View] | None

# The browser gets an unguessable name for each explanation, and asks by it for other maps. An explanation can be
# found for as long as anyone holds it, and the cache holds the latest ones.
_BY_NAME: WeakValueDictionary[str, Explanation] = WeakValueDictionary()
_LATEST = LRUCache[Explanation](limits.CACHED_PASSES, bytes_held)
# It is a separate cache, so that visitors do not evict the examples.
_CACHED_EXAMPLES = LRUCache[Explanation](limits.CACHED_PASSES, bytes_held)
# Server functions skip Gradio's queue, so they need a limit of their own.
_CALL_SLOTS = threading.BoundedSemaphore(limits.HEAVY_WAITING)
_TEMPLATE = '<div class="viewer-box" style="--height: {height}px"><div class="vd viewer standalone" hidden></div></div>'
_GONE = "The server no longer has this explanation. Compute it again."


class ViewerValue(SelfContained):
    """The component's value, as the browser gets it."""

    name: str
    has_rollout: bool


class ViewerCall(Bounded):
    """A request from web/viewer/gradio-component.js."""

    question: Literal["show", "maps_of_layer", "maps_of_patch"]
    scene: MapRequest


class Viewer(gr.HTML, metaclass=ComponentWithoutStub):
    """Shows an explanation, or a pair of an explanation and the `View` to open on.

    As an input it gives the explanation. Its `select` event fires when a visitor keeps a patch or chooses a class.
    The event's `value` is a dict of "patch", "class" and "label", each None while there is no such choice.
    """

    def __init__(self, value: Value | Callable[..., Value] = None, *, height: int = 520, **options: Any) -> None:
        register_gpu_function()
        # Every new visitor sees the first value, so it must stay in memory.
        self.height, self._first_value = height, value
        fixed: dict[str, Any] = {
            "html_template": _TEMPLATE.format(height=int(height)),
            "js_on_load": loading_script("viewer/gradio-component.js"),
            "server_functions": [connect, ask],
            "apply_default_css": False,
        }
        super().__init__(value, **options | fixed)

    def postprocess(self, value: Any) -> ViewerValue | None:  # type: ignore[override]
        if value is None:
            return None
        explanation, view = value if isinstance(value, tuple) else (value, None)
        check_type(explanation, Explanation, "A Viewer’s value must be an explanation from vitdemo.explain.")
        name = secrets.token_urlsafe(18)
        _BY_NAME[name] = _LATEST.put(name, explanation)
        with device_lock(explanation.model.device):
            return {
                "name": name,
                "has_rollout": explanation.model.capabilities.attention,
                **self_contained(explanation, view or View.default(explanation)),
            }

    def preprocess(self, payload: Any) -> Any:
        if not payload:
            return None
        if explanation := _BY_NAME.get(payload["name"]):
            return explanation
        raise gr.Error(_GONE, print_exception=False)

    def flag(self, payload: Any, flag_dir: str | Path = "") -> str:
        """Saves a cached example to a file and returns its path, since Gradio's CSV table cannot hold a large cell.

        The cache outlives the process and its explanations, so the file also gets the maps of patches and classes.
        """
        if explanation := _BY_NAME.get(payload["name"]):
            _CACHED_EXAMPLES.put(payload["name"], explanation)
            view = View(**payload["view"])
            with device_lock(explanation.model.device):
                payload = payload | with_all_maps(explanation, view, INLINE_BYTES)
        path = Path(flag_dir, f"{secrets.token_hex(10)}.json")
        atomic_write(path, json.dumps(payload).encode())
        return str(path)

    def read_from_flag(self, payload: Any) -> Any:
        return json.loads(Path(payload).read_bytes()) if payload else None

    def api_info(self) -> dict[str, Any]:
        return {"type": "object"}

    def example_value(self) -> None:
        return None

    def example_payload(self) -> None:
        return None


async def connect(_: Any, request: gr.Request) -> dict[str, Any]:
    add_routes(request.app, [web_route()])
    return {"files": files_to_load("viewer")}


def ask(call: str) -> Reply:
    """Answers one of the Explore tab's questions about a Viewer's explanation. Its replies are merged into one."""
    if not _CALL_SLOTS.acquire(blocking=False):
        return as_reply(Busy())
    try:
        asked = parse(ViewerCall, str(call))
        if not (explanation := _BY_NAME.get(asked.scene.picture)):
            raise InputError(_GONE)
        with device_lock(explanation.model.device):
            replies = QUESTIONS[asked.question].answer(explanation, asked.scene)
            return {key: value for reply in replies for key, value in reply.items()}
    except InputError as error:
        return as_reply(error)
    finally:
        _CALL_SLOTS.release()
