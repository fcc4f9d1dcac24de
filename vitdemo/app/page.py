"""Adds the page to the Blocks. It is one HTML component that holds all four tabs, since they share one scene."""

from typing import Any

import gradio as gr

from vitdemo.app.backend import Backend
from vitdemo.app.page_setup import page_setup
from vitdemo.app.web_files import PAGE_ENTRY, files_to_load, loading_script, page_markup


def add_page(backend: Backend) -> None:
    def connect(_: Any, request: gr.Request) -> dict[str, Any]:
        """Answers the page's first call, which the page repeats after the server has restarted."""
        setup = page_setup(backend.attach(request.app), backend.is_all_of(request.app))
        return {"files": files_to_load("page"), "setup": setup}

    backend.page = gr.HTML(
        html_template=page_markup(),
        js_on_load=loading_script(PAGE_ENTRY),
        server_functions=[connect],
        apply_default_css=False,
    )
