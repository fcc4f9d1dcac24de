"""`create_app` builds the page and the HTTP API as one `gr.Blocks`."""

import os
import signal
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import Any

import gradio as gr

from vitdemo.app import limits
from vitdemo.app.api import add_endpoints
from vitdemo.app.backend import Backend
from vitdemo.app.gradio_internals import Server, disable_event_statistics, keeping_hub_telemetry
from vitdemo.app.page import add_page
from vitdemo.app.process_tuning import tune_process
from vitdemo.app.services.served_models import choose_served_models
from vitdemo.app.services.storage.picture_store import find_examples
from vitdemo.app.services.storage.talk_files import read_talk_file
from vitdemo.app.web_files import WEB, early_script
from vitdemo.app.zero_gpu import register_gpu_function
from vitdemo.loading.load import ModelSource


def create_app(
    models: Sequence[ModelSource] | None = None,
    examples: str | os.PathLike[str] | None = None,
    *,
    talk: str | os.PathLike[str] | None = None,
    device: str | None = None,
) -> gr.Blocks:
    """Returns the whole app, which you can launch, mount in FastAPI or render inside other Blocks.

    `models` are the models to offer, in any form that `vitdemo.load` takes. The first ViT is the default. `examples` is
    a folder of pictures to offer in place of ours. `talk` is a saved talk to open on. Nothing runs until the app is
    launched or first visited.
    """
    register_gpu_function()
    backend = Backend(
        choose_served_models(models, device),
        find_examples(examples),
        device,
        None if talk is None else read_talk_file(talk),
    )
    with VitDemo(backend) as blocks:
        add_page(backend)
        add_endpoints(backend)
    return blocks.queue(max_size=limits.QUEUE)


class VitDemo(gr.Blocks):
    """Blocks whose `launch()` has safe defaults for a public server."""

    def __init__(self, backend: Backend) -> None:
        with keeping_hub_telemetry():
            super().__init__(title="vitdemo", analytics_enabled=False, fill_width=True)
        self.backend = backend
        backend.blocks = self

    def launch(self, *arguments: Any, **options: Any) -> Any:
        tune_process()
        self.backend.start()  # The default model loads while the server and the browser start.
        disable_event_statistics(self)
        app_options = options.pop("app_kwargs", None) or {}
        hosts_lifespan = app_options.get("lifespan", lambda _: nullcontext())

        @asynccontextmanager
        async def lifespan(server: Server) -> AsyncIterator[Any]:
            self.backend.attach(server)
            try:
                async with hosts_lifespan(server) as state:
                    yield state
            finally:
                self.backend.stop()

        defaults: dict[str, Any] = {
            # These need no download.
            "theme": gr.themes.Default(primary_hue="indigo", font=["system-ui", "sans-serif"]),
            "head": early_script(),
            "favicon_path": WEB / "icon.svg",
            "footer_links": [],
            "height": 720,  # This is the height of the frame in a notebook.
            "run_history": False,
            "ssr_mode": False,
            "pwa": False,
            "enable_monitoring": False,
            "state_session_capacity": limits.QUEUE,
            "max_threads": limits.QUEUE,  # Events only wait for our work queues, which refuse them when full.
        }
        fixed: dict[str, Any] = {
            "app_kwargs": app_options | {"lifespan": lifespan},
            "num_workers": 0,  # Gradio's file workers would accept and serve uploads without our limits.
        }
        return super().launch(*arguments, **defaults | options | fixed)

    def block_thread(self) -> None:
        """Makes every request to end the process act like Ctrl+C, so that uploads are deleted on exit."""
        if threading.current_thread() is threading.main_thread():
            for ending in signal.Signals:
                if ending.name in ("SIGTERM", "SIGHUP", "SIGBREAK") and signal.getsignal(ending) == signal.SIG_DFL:
                    signal.signal(ending, signal.default_int_handler)
        super().block_thread()
