"""The life of what stands behind one app: started when first needed, and attached to whichever server runs it."""

import atexit
import threading
from pathlib import Path

import gradio as gr
from gradio.routes import App
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from vitdemo.app.request_limits import RequestLimits
from vitdemo.app.routes import page_routes
from vitdemo.app.routing import add_routes, route
from vitdemo.app.services.dispatcher import Dispatcher
from vitdemo.app.services.served_models import ServedModels
from vitdemo.app.services.storage.talk_files import Talk
from vitdemo.app.setup import page_setup
from vitdemo.app.web_files import web_route
from vitdemo.errors import InputError

_ATTACHING = threading.Lock()


class Backend:
    blocks: gr.Blocks
    page: gr.HTML

    def __init__(
        self, served_models: ServedModels, examples: dict[str, Path], device: str | None, talk: Talk | None
    ) -> None:
        self.served_models, self.examples, self._device, self._talk = served_models, examples, device, talk
        self._dispatcher: Dispatcher | None = None
        self._lock = threading.Lock()

    def start(self) -> Dispatcher:
        with self._lock:
            if self._dispatcher is None:
                self._dispatcher = Dispatcher(self.served_models, self.examples, self._device, self._talk)
                atexit.register(self.stop)
            return self._dispatcher

    def stop(self) -> None:
        with self._lock:
            dispatcher, self._dispatcher = self._dispatcher, None
        if dispatcher:
            atexit.unregister(self.stop)
            dispatcher.close()

    def is_all_of(self, server: App) -> bool:
        """False if the app is rendered inside other Blocks, whose page and routes are the host's."""
        return server.blocks is self.blocks

    def _setup(self, request: Request) -> Response:
        """For the page's head, which asks before Gradio has started."""
        if not self.is_all_of(request.app):  # as when `gradio app.py` has swapped it for a newer one
            raise InputError("The page must connect first.")
        return JSONResponse(page_setup(self.start(), is_whole_page=True))

    def attach(self, server: App) -> Dispatcher:
        """Give the server our routes and our limits, unless it has them.

        Gradio tells Blocks nothing when they are mounted or rendered, but every request knows its server.
        So the page's first call and each call of the API come here.
        """
        dispatcher = self.start()
        with _ATTACHING:
            earlier, earlier_dispatcher = getattr(server.state, "vitdemo", (self, None))
            if earlier_dispatcher is dispatcher:
                return dispatcher
            if earlier is not self:
                if earlier.page in server.get_blocks().blocks.values():
                    raise InputError("A server holds one vitdemo app. Mount the other at a path of its own.")
                earlier.stop()  # `gradio app.py` has swapped it for this one
            server.state.vitdemo = self, dispatcher
            add_routes(server, [web_route(), route("GET", "/setup", self._setup), *page_routes(dispatcher)])
            stack = server.middleware_stack
            inner = stack.app if isinstance(stack, RequestLimits) else stack
            assert inner, "The server has started."
            server.middleware_stack = RequestLimits(inner, dispatcher.api_files if self.is_all_of(server) else None)
        return dispatcher
