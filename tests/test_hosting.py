"""The app as ordinary Blocks: launched, mounted, rendered and reloaded, and behind a login."""

import re
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import partial

import psutil
import pytest
from playwright.sync_api import expect

import vitdemo
from benchmarks.harness import API, ROOT, ask, explain_over_http, http, server, settled
from tests.helpers import DOG, PAIR, VISITOR, model, wait_until
from tests.helpers.hosts import LOGIN, mounted
from tests.helpers.pages import log_in, upload
from vitdemo.app.routes import page_routes
from vitdemo.app.web_files import files_to_load

HOST = (sys.executable, "-m", "tests.helpers.hosts")
LOGIN_FORM = {"username": LOGIN[0], "password": LOGIN[1]}
NOTE_VIOLATIONS = """window.violations = [];
addEventListener("securitypolicyviolation", (event) => violations.push(event.blockedURI))"""
UNCHANGED = """
import os, signal, sys, threading
import gradio, torch
from PIL import Image

def state():
    Image.init()
    handlers = [signal.getsignal(number) for number in signal.Signals]
    return (dict(os.environ), handlers, sys.getswitchinterval(), threading.active_count(), torch.get_num_threads(),
            torch.get_rng_state().tolist(), Image.MAX_IMAGE_PIXELS, set(Image.OPEN), os.listdir(os.environ["TMPDIR"]))

# Any Blocks make a folder for temporary files. With analytics, these would also start a thread that ends by itself.
gradio.Blocks(analytics_enabled=False).queue()
os.environ.pop("HF_HUB_DISABLE_TELEMETRY", None)
before = state()
import vitdemo
vitdemo.create_app(["vit-s16", "tests/fixtures/run-format-1"]), vitdemo.Viewer()
import app
assert state() == before and isinstance(app.demo, gradio.Blocks)

# As in a notebook: it returns, can be closed and launched again, and leaves torch to the host.
from benchmarks.harness import ask, http
demo = vitdemo.create_app(["vit-ti16"])
for _ in range(2):
    with http(demo.launch(prevent_thread_lock=True, quiet=True)[1]) as client:
        assert ask(client, "show", model="vit-ti16")["classes"]
    demo.close()
    assert not any(name.startswith("vitdemo") for name in os.listdir(os.environ["TMPDIR"]))
counts = []
(thread := threading.Thread(target=lambda: counts.append(torch.get_num_threads()))).start()
thread.join()
assert counts == [torch.get_num_threads()] == [before[4]]
"""


def end(process):
    with suppress(psutil.NoSuchProcess):
        process.kill()


def assert_all_is_behind_the_login(client):
    files = files_to_load("viewer")
    paths = [("GET", f"{API}/{files['bundle']}")]
    for route in page_routes(type("Services", (), {"runs": None, "trainer": None, "folders": None})):
        paths += [(method, route.path.format(name="run-1")) for method in route.methods]
    paths += [("POST", "/gradio_api/component_server"), ("POST", "/gradio_api/upload"), ("GET", "/config")]
    assert {client.request(*each, headers=VISITOR).status_code for each in paths} == {401}


@pytest.mark.slow
def test_importing_and_building_change_nothing_in_the_hosts_process(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("VITDEMO_RUNS", str(tmp_path / "runs"))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    subprocess.run([sys.executable, "-c", UNCHANGED], cwd=ROOT, check=True)
    assert not list((ROOT / "vitdemo").rglob("*.pyi"))


@pytest.mark.slow
def test_share_and_auth_on_the_command_line():
    """With no browser: a shared page takes Gradio's scripts from another host."""
    with server(*HOST, "shared") as running, http(running.url) as client:
        wait_until((running.folder / "tunnel").exists)
        assert running.url.endswith(wait_until((running.folder / "tunnel").read_text))
        assert_all_is_behind_the_login(client)
        client.post("/login", data=LOGIN_FORM)
        assert ask(client, "show", model="vit-ti16")["classes"][0]["label"] == "golden retriever"


@pytest.mark.slow
def test_mounted_under_a_path_behind_a_login(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("VITDEMO_RUNS", str(tmp_path / "runs"))
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    with mounted(vitdemo.create_app([model()]), "/tools/vit", auth=LOGIN) as url, http(url) as client:
        page = visit("?example=car", url=f"{url}/", before=lambda page: log_in(page, *LOGIN))
        upload(page, DOG.read_bytes())
        expect(page.locator(".explore .class").first).to_contain_text("golden retriever")
        assert_all_is_behind_the_login(client)
        client.post("/login", data=LOGIN_FORM)
        assert explain_over_http(client, DOG.read_bytes(), "vit-ti16", 32)["grid"] == [7, 7]
        [path] = client.post("/gradio_api/upload", files={"files": DOG.read_bytes()}).json()
        assert client.get(f"/gradio_api/file={path}").status_code == 403
        assert "no model" in ask(client, "show", model="vit-s16")["error"]


@pytest.mark.slow
def test_rendered_in_other_blocks_with_own_model_and_examples_and_over_a_restart(visit, tmp_path):
    shutil.copy(DOG, tmp_path / "my dog & me.jpg")
    own = {"EXAMPLES": str(tmp_path), "PICTURE": str(PAIR)}
    with server(*HOST, "rendered", **own) as running:
        page = visit(url=running.url)
        expect(page.locator(".explore .class").first).to_contain_text("mine 207")
        page.get_by_label("Notes").press_sequentially("simple")  # our keys are not the host's
        assert "?" not in page.url and page.locator("footer").is_visible()
        page.wait_for_function("document.querySelector('.image-container img').naturalWidth > 0")
    page.get_by_role("tab", name="Inside").click()
    expect(page.locator(".notices")).to_contain_text("cannot be reached")
    with server(*HOST, "rendered", port=running.url.rpartition(":")[2], **own):
        settled(page, "inside")
        expect(page.locator(".inside h3")).to_have_text("The whole model")
        expect(page.locator(".notices")).to_be_empty()


@pytest.mark.slow
def test_gradios_reload_mode(visit, tmp_path):
    source = (ROOT / "app.py").read_text().replace("create_app()", "create_app(['vit-ti16'])")
    (tmp_path / "app.py").write_text(source)
    with server(sys.executable, "-m", "gradio", "app.py", cwd=tmp_path) as running, http(running.url) as client:
        assert visit(url=running.url).locator(".explore [aria-label=Model]").input_value() == "vit-ti16"
        first = client.get("/config").json()["app_id"]
        (tmp_path / "app.py").write_text(source.replace("vit-ti16", "hybrid-ti"))
        wait_until(lambda: client.get("/config").json()["app_id"] != first)
        assert visit(url=running.url).locator(".explore [aria-label=Model]").input_value() == "hybrid-ti"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="Gradio renders on the server with Node")
def test_no_upload_is_read_back_through_gradios_file_workers(request):
    with server(*HOST, "with_file_workers") as running, http(running.url) as client:
        wait_until(lambda: client.get("/config").is_success)
        for child in psutil.Process(running.process.pid).children():  # Node outlives a server that ends as it starts
            request.addfinalizer(partial(end, child))
        [path] = client.post("/gradio_api/upload", files={"files": DOG.read_bytes()}).json()
        assert client.get(f"/gradio_api/file={path}").status_code == 403


@pytest.mark.slow
def test_the_manuals_content_security_policy_is_enough_and_one_without_blob_is_named(visit, app):
    manual = re.search(r'Content-Security-Policy "(.*)"', (ROOT / "docs/hosting.md").read_text("utf-8"))[1]

    def under(policy):
        def reload(page):
            def add_header(route):
                response = route.fetch()
                route.fulfill(response=response, headers=response.headers | {"content-security-policy": policy})

            page.route(lambda url: url.startswith(f"{app.url}/?"), add_header)
            page.add_init_script(NOTE_VIOLATIONS)
            page.reload()

        return reload

    page = visit("/?model=vit-ti16", before=under(manual))
    upload(page, DOG.read_bytes())
    expect(page.locator(".explore .class").first).to_contain_text("golden retriever")
    assert page.evaluate("violations") == []
    visit("/?model=vit-ti16", before=under(manual.replace(" blob:", "")), ready="text=must allow blob:")
