"""The app as ordinary Blocks: launched, mounted, rendered and reloaded; behind a login; and the Viewer by itself."""

import shutil
import subprocess
import sys

from playwright.sync_api import expect

from benchmarks.harness import API, ROOT, ask, explain_over_http, http, server, settled
from tests.conftest import DOG, PAIR, VISITOR, wait_until
from tests.hosts import LOGIN
from tests.pages import drawn, point, upload
from vitdemo.app.routes import page_routes
from vitdemo.app.web_files import files_to_load

HOST = (sys.executable, "-m", "tests.hosts")
LOGIN_FORM = {"username": LOGIN[0], "password": LOGIN[1]}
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


def log_in(page):
    page.get_by_label("username").fill(LOGIN[0])
    page.get_by_label("password").fill(LOGIN[1])
    page.get_by_role("button", name="Login").click()


def assert_all_is_behind_the_login(client):
    files = files_to_load("viewer")
    paths = [("GET", f"{API}/{files['bundle']}")]
    for route in page_routes(type("Dispatcher", (), {"runs": None, "trainer": None, "folders": None})):
        paths += [(method, route.path.format(name="run-1")) for method in route.methods]
    paths += [("POST", "/gradio_api/component_server"), ("POST", "/gradio_api/upload"), ("GET", "/config")]
    assert {client.request(*each, headers=VISITOR).status_code for each in paths} == {401}


def test_importing_and_building_change_nothing_in_the_hosts_process(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("VITDEMO_RUNS", str(tmp_path / "runs"))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    subprocess.run([sys.executable, "-c", UNCHANGED], cwd=ROOT, check=True)
    assert not list((ROOT / "vitdemo").rglob("*.pyi"))


def test_share_and_auth_on_the_command_line():
    """With no browser: a shared page takes Gradio's scripts from another host."""
    with server(*HOST, "shared") as running, http(running.url) as client:
        wait_until((running.folder / "tunnel").exists)
        assert running.url.endswith(wait_until((running.folder / "tunnel").read_text))
        assert_all_is_behind_the_login(client)
        client.post("/login", data=LOGIN_FORM)
        assert ask(client, "show", model="vit-ti16")["classes"][0]["label"] == "golden retriever"


def test_mounted_under_a_path_behind_a_login(visit):
    with server(*HOST, "mounted") as running, http(f"{running.url}/tools/vit") as client:
        page = visit("?example=car", url=f"{running.url}/tools/vit/", before=log_in)
        upload(page, DOG.read_bytes())
        expect(page.locator(".explore .class").first).to_contain_text("golden retriever")
        assert_all_is_behind_the_login(client)
        client.post("/login", data=LOGIN_FORM)
        assert explain_over_http(client, DOG.read_bytes(), "vit-ti16", 32)["grid"] == [7, 7]
        [path] = client.post("/gradio_api/upload", files={"files": DOG.read_bytes()}).json()
        assert client.get(f"/gradio_api/file={path}").status_code == 403
        assert "no model" in ask(client, "show", model="vit-s16")["error"]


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


def test_gradios_reload_mode(visit, tmp_path):
    source = (ROOT / "app.py").read_text().replace("create_app()", "create_app(['vit-ti16'])")
    (tmp_path / "app.py").write_text(source)
    with server(sys.executable, "-m", "gradio", "app.py", cwd=tmp_path) as running, http(running.url) as client:
        assert visit(url=running.url).locator(".explore [aria-label=Model]").input_value() == "vit-ti16"
        first = client.get("/config").json()["app_id"]
        (tmp_path / "app.py").write_text(source.replace("vit-ti16", "hybrid-ti"))
        wait_until(lambda: client.get("/config").json()["app_id"] != first)
        assert visit(url=running.url).locator(".explore [aria-label=Model]").input_value() == "hybrid-ti"


def test_two_viewers_beside_an_image(visit):
    with server(*HOST, "viewers", PICTURE=str(PAIR)) as running:
        page = visit(url=running.url, before=log_in, ready="#second .class", viewport={"width": 1280, "height": 1200})
        first, second, said = page.locator("#first"), page.locator("#second"), page.get_by_label("Chosen")
        expect(first).to_contain_text("No explanation yet")
        page.set_input_files(".image-container [type=file]", DOG)
        expect(first.locator(".class").first).to_contain_text("golden retriever")
        untouched = drawn(page, "#first .stage canvas")

        point(page, 0.01, 0.06, "#second .stage canvas")
        page.mouse.down()
        page.mouse.up()
        expect(said).to_have_value("(20, 40) {'patch': 40, 'class': None, 'label': None}")
        page.keyboard.press("ArrowLeft")
        expect(second.locator(".caption")).to_contain_text(
            "By layer 11, brighter patches have passed more on to the outlined"
        )
        assert drawn(page, "#first .stage canvas") == untouched

        first.locator(".class").first.click()
        expect(said).to_have_value("(14, 14) {'patch': None, 'class': 207, 'label': 'golden retriever'}")
        expect(first.locator(".caption")).to_contain_text("evidence for “golden retriever”")
        first.get_by_role("button", name="Back to the rollout").click()
        expect(first.locator(".caption")).to_contain_text("By layer 12")
