"""One test for each undocumented part of Gradio that vitdemo/app/gradio_internals.py uses.

Where it can, a test first shows what Gradio does unpatched. If that half fails, the patch may no longer be needed.
"""

import os
import re
from importlib.metadata import version
from pathlib import Path
from unittest.mock import AsyncMock, Mock

import gradio as gr
import pytest
from fastapi import FastAPI
from gradio import component_meta, processing_utils
from gradio.data_classes import FileData
from packaging.requirements import Requirement
from packaging.version import Version
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.testclient import TestClient

from tests.helpers.hosts import run_async
from vitdemo.app import gradio_internals as internals

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def own_upload_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY", raising=False)


def serve(blocks=None, **options):
    """Returns Gradio's server for the Blocks, and a client that calls it without a socket."""
    host = gr.mount_gradio_app(FastAPI(), blocks or gr.Blocks(analytics_enabled=False), "/", ssr_mode=False, **options)
    return host.routes[-1].app, TestClient(host)


def test_no_other_file_uses_gradios_internals():
    private = r"from gradio\.|import gradio\.|\._queue\b|uploaded_file_dir|middleware_stack|is_authenticated|process = "
    users = [file.name for file in ROOT.glob("vitdemo/app/**/*.py") if re.search(private, file.read_text("utf-8"))]
    assert users == ["gradio_internals.py"]


def test_requirements_allow_only_the_installed_minor_release():
    allowed = Requirement(re.search("^gradio.*", (ROOT / "requirements.txt").read_text(), re.M)[0]).specifier
    installed = Version(version("gradio"))
    assert installed in allowed and f"{installed.major}.{installed.minor + 1}" not in allowed


def test_gradios_routes_have_the_names_that_we_guard():
    server, _ = serve()
    paths = set(server.openapi()["paths"])
    assert {internals.UPLOAD_ROUTE, internals.SERVER_FUNCTIONS_ROUTE} <= paths
    closed = {found[1] for path in paths if (found := internals.FILE_ROUTES.match(path))}
    assert closed == {"file=", "file/", "proxy=", "stream/", "process_recording", "deep_link", "run-history"}
    # A new route needs a decision: does it serve files or fetch URLs?
    still_open = {
        path.split("/")[2]
        for path in paths
        if path.startswith(f"{internals.API_PREFIX}/") and not internals.FILE_ROUTES.match(path)
    }
    assert still_open == {
        "api", "app_id", "call", "cancel", "component_server", "custom_component", "dev", "heartbeat", "info",
        "login_check", "openapi.json", "queue", "reset", "run", "runs", "startup-events", "theme.css", "token",
        "undo-vibe-edit", "upload", "upload_progress", "user", "vibe-code", "vibe-edit", "vibe-starter-queries",
    }  # fmt: skip


def test_added_routes_come_first_replace_each_other_and_can_check_the_login():
    async def whether_logged_in(request):
        return JSONResponse(await internals.is_logged_in(request))

    server, client = serve(auth=("ann", "secret"))
    internals.add_routes(server, [Route("/ours", lambda request: JSONResponse("replaced"))])
    internals.add_routes(server, [Route("/ours", whether_logged_in)])  # Gradio's /{page} fits this path too.
    assert client.get("/ours").json() is False
    client.post("/login", data={"username": "ann", "password": "secret"})
    assert client.get("/ours").json() is True


def test_middleware_can_be_added_to_a_running_server():
    server, client = serve()
    assert client.get("/config").status_code == 200
    internals.wrap_middleware(server, lambda inner: JSONResponse("stopped", 403))
    assert client.get("/config").status_code == 403


@pytest.mark.parametrize("site, is_other", [("cross-site", True), ("same-site", True), ("same-origin", False)])
def test_calls_from_other_sites_are_recognised(site, is_other):
    request = Request({"type": "http", "path": "/", "headers": [(b"sec-fetch-site", site.encode())]})
    assert internals.is_cross_origin(request) is is_other


def test_a_server_tells_which_blocks_and_components_it_shows():
    with gr.Blocks(analytics_enabled=False) as inner:
        page = gr.HTML()
    with gr.Blocks(analytics_enabled=False) as outer:
        inner.render()
    server, _ = serve(outer)
    assert internals.blocks_of(server) is outer
    assert internals.is_on_page(server, page) and not internals.is_on_page(server, gr.HTML())


def test_uploads_go_to_the_folder_that_we_choose(tmp_path):
    server, client = serve()

    def folder_of_an_upload():
        return Path(client.post(internals.UPLOAD_ROUTE, files={"files": ("a.txt", b"a")}).json()[0]).parents[1]

    assert folder_of_an_upload() == internals.upload_folder() == tmp_path
    internals.save_uploads_in(server, tmp_path / "ours")
    assert folder_of_an_upload() == tmp_path / "ours"


def test_events_are_not_tabulated():
    blocks = gr.Blocks(analytics_enabled=False).queue()
    queue = blocks._queue
    queue.events_recorded, queue._get_df = 10**6, Mock(side_effect=NotImplementedError)
    with pytest.raises(NotImplementedError):
        queue.compute_analytics_summary([{}])
    internals.disable_event_statistics(blocks)
    queue.compute_analytics_summary([{}])


def test_the_hubs_telemetry_setting_is_left_alone():
    with internals.keeping_hub_telemetry():
        gr.Blocks(analytics_enabled=False)
        assert "HF_HUB_DISABLE_TELEMETRY" in os.environ
    assert "HF_HUB_DISABLE_TELEMETRY" not in os.environ


def test_a_component_writes_no_stub_and_still_records_its_arguments(monkeypatch):
    monkeypatch.setattr(component_meta, "create_or_modify_pyi", write_stub := Mock())

    class Ours(gr.HTML, metaclass=internals.ComponentWithoutStub):
        def __init__(self, height=1):
            super().__init__()

    assert not write_stub.called and Ours(height=2).constructor_args == {"height": 2}

    class Plain(gr.HTML):
        pass

    assert write_stub.called


def test_a_file_input_leaves_no_temporary_file(tmp_path):
    upload = FileData(path="cat.jpg")
    assert internals.file_input("image").preprocess(upload) == "cat.jpg" and not list(tmp_path.iterdir())
    assert gr.File().preprocess(upload) == "cat.jpg" and list(tmp_path.iterdir())


def test_raw_inputs_and_json_outputs_pass_values_through_an_event():
    def with_type(value):
        return [value, type(value).__name__]

    with gr.Blocks(analytics_enabled=False) as blocks:
        gr.on([], with_type, gr.Textbox(), gr.JSON(), api_name="plain", queue=False)
        gr.on([], with_type, internals.raw_input("target"), internals.json_output(), api_name="ours", queue=False)
    _, client = serve(blocks)
    assert client.post("/gradio_api/run/plain", json={"data": [2]}).json()["data"] == [["2", "str"]]
    assert client.post("/gradio_api/run/ours", json={"data": [2]}).json()["data"] == [[2, "int"]]
    numbers = [[0.5]]
    assert internals.json_output().postprocess(numbers).root is numbers
    assert gr.JSON().postprocess(numbers).root is not numbers


def test_an_input_downloads_no_url(monkeypatch):
    monkeypatch.setattr(processing_utils, "async_ssrf_protected_download", download := AsyncMock(side_effect=EOFError))
    component, url = gr.Textbox(), FileData(path="https://stub.invalid/cat.jpg").model_dump()
    with pytest.raises(EOFError):
        run_async(processing_utils.async_move_files_to_cache(url, component))
    internals.refuse_urls([component])
    with pytest.raises(gr.Error, match="does not fetch URLs"):
        run_async(processing_utils.async_move_files_to_cache(url, component))
    assert download.call_count == 1
