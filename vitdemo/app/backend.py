"""`Backend` starts the app's services when they are first needed, and attaches our routes to Gradio's server."""

import atexit
import threading
from pathlib import Path

import gradio as gr
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp

from vitdemo.app.gradio_internals import Server, add_routes, blocks_of, is_on_page, wrap_middleware
from vitdemo.app.page_setup import page_setup
from vitdemo.app.request_limits import RequestLimits
from vitdemo.app.routes import page_routes
from vitdemo.app.routing import route
from vitdemo.app.services.served_models import ServedModels
from vitdemo.app.services.services import Services
from vitdemo.app.services.storage.talk_files import Talk
from vitdemo.app.web_files import web_route
from vitdemo.errors import InputError

_ATTACHING = threading.Lock()


class Backend:
    """Owns the services behind one app. Making it starts nothing, so an app can be built at import."""

    blocks: gr.Blocks
    page: gr.HTML

    def __init__(
        self, served_models: ServedModels, examples: dict[str, Path], device: str | None, talk: Talk | None
    ) -> None:
        self.served_models, self.examples, self._device, self._talk = served_models, examples, device, talk
        self._services: Services | None = None
        self._lock = threading.Lock()

    def start(self) -> Services:
        with self._lock:
            if self._services is None:
                self._services = Services(self.served_models, self.examples, self._device, self._talk)
                atexit.register(self.stop)
            return self._services

    def stop(self) -> None:
        with self._lock:
            services, self._services = self._services, None
        if services:
            atexit.unregister(self.stop)
            services.close()

    def is_all_of(self, server: Server) -> bool:
        """Returns False if the app is rendered inside other Blocks, whose page and routes belong to the host."""
        return blocks_of(server) is self.blocks

    def _setup(self, request: Request) -> Response:
        """Answers the script in the page's head, which asks for the setup before Gradio's scripts have loaded."""
        if not self.is_all_of(request.app):  # `gradio app.py` has replaced this app with a newer one.
            raise InputError("The page must connect first.")
        return JSONResponse(page_setup(self.start(), is_whole_page=True))

    def attach(self, server: Server) -> Services:
        """Adds our routes and request limits to the server, unless it has them already.

        Gradio does not tell Blocks when they are mounted or rendered, but every request knows its server. So the page's
        first call and every call of the API come through here.
        """
        services = self.start()
        with _ATTACHING:
            earlier, earlier_services = getattr(server.state, "vitdemo", (self, None))
            if earlier_services is services:
                return services
            if earlier is not self:
                if is_on_page(server, earlier.page):
                    raise InputError("This path already has a vitdemo app. Mount the second app at another path.")
                earlier.stop()  # `gradio app.py` has replaced the earlier app with this one.
            server.state.vitdemo = self, services
            add_routes(server, [web_route(), route("GET", "/setup", self._setup), *page_routes(services)])
            api_files = services.api_files if self.is_all_of(server) else None
            wrap_middleware(server, lambda app: RequestLimits(_without_limits(app), api_files))
        return services


def _without_limits(app: ASGIApp) -> ASGIApp:
    """Removes the limits that an earlier backend put in front of the server."""
    return app.app if isinstance(app, RequestLimits) else app
