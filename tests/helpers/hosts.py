"""Other people's programs that hold the app, and ways to serve Blocks from the tests' own process.

`python -m tests.helpers.hosts NAME` runs one of the programs in a process of its own.
"""

import asyncio
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import gradio as gr
import uvicorn
from fastapi import FastAPI

import vitdemo
from benchmarks.harness import free_port

LOGIN = ("ann", "secret")
MODELS = ["vit-ti16"]


def _on_another_thread(work):
    """Playwright may hold this thread's event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def run_async(coroutine):
    return _on_another_thread(lambda: asyncio.run(coroutine))


@contextmanager
def launched(make_blocks, **options):
    """Serves the Blocks from this process, which takes a tenth of the time of a new one. Yields the address."""
    blocks = _on_another_thread(make_blocks)
    with patch("vitdemo.app.gradio_app.tune_process"):
        options = {"server_port": free_port(), "prevent_thread_lock": True, "quiet": True, **options}
        _, url, _ = _on_another_thread(lambda: blocks.launch(**options))
    try:
        yield url.rstrip("/")
    finally:
        _on_another_thread(lambda: blocks.close(verbose=False))


@contextmanager
def mounted(app, path, **options):
    """Serves our app from this process, inside a FastAPI app. Yields its address."""
    host, port = gr.mount_gradio_app(FastAPI(), app, path, **options), free_port()
    server = uvicorn.Server(uvicorn.Config(host, port=port, log_level="critical", timeout_graceful_shutdown=0.1))
    (thread := threading.Thread(target=server.run)).start()
    try:
        while thread.is_alive() and not server.started:
            thread.join(0.02)
        yield f"http://127.0.0.1:{port}{path}"
    finally:
        server.should_exit = True
        thread.join()
        app.backend.stop()


def rendered():
    own = vitdemo.load("vit-ti16", labels=[f"mine {index}" for index in range(1000)])
    app = vitdemo.create_app([own], examples=os.environ["EXAMPLES"])
    with gr.Blocks(analytics_enabled=False) as demo:
        gr.Textbox(label="Notes")
        app.render()
        gr.Image(os.environ["PICTURE"], label="The host’s picture")
    demo.launch()


def with_file_workers():
    vitdemo.create_app(MODELS).launch(ssr_mode=True, num_workers=1)


def shared():
    """The command line, with a stand-in for the tunnel."""
    from gradio import networking

    from vitdemo.cli import main

    def tunnel(local_port, **_):
        with open(os.path.join(os.environ["TMPDIR"], "tunnel"), "w") as file:  # noqa: PTH118, PTH123
            file.write(str(local_port))
        return "https://stub.invalid"

    networking.setup_tunnel = tunnel
    sys.argv[1:] = ["--no-browser", "--share", "--auth", ":".join(LOGIN), "--model", *MODELS]
    main()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
