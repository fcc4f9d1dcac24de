"""Real servers and a real browser, for the benchmarks and the tests."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil
from playwright.sync_api import sync_playwright

API = "/gradio_api/vitdemo"
PUBLIC_NAME = "vitdemo.test"  # Chromium finds it on loopback, and trusts it no more than any other site
ROOT = Path(__file__).parents[1]
APP = (sys.executable, "-m", "vitdemo", "--no-browser")
PLAIN_DEMO = (sys.executable, "-m", "benchmarks.plain_demo")
SAVE_DATA = (
    "Object.defineProperty(navigator, 'connection', { value: { saveData: true } })"  # so nothing is fetched ahead
)
SLOW_LINK = {"offline": False, "latency": 100, "downloadThroughput": 10e6 / 8, "uploadThroughput": 5e6 / 8}
# This list replaces Playwright's. The first three start processes for each window, and double the cost of a visit.
UNUSED_FEATURES = (
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "SpareRendererForSitePerProcess",
    "AimEnabled",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
)


class Server(NamedTuple):
    url: str
    process: subprocess.Popen
    folder: Path  # its temporary files, and its runs unless VITDEMO_RUNS is given


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def server(*command, cwd=ROOT, port=None, **environment):
    port = port or free_port()
    with tempfile.TemporaryDirectory() as folder:
        own = {"GRADIO_SERVER_PORT": str(port), "TMPDIR": folder, "VITDEMO_RUNS": f"{folder}/runs"}
        process = subprocess.Popen(command, cwd=cwd, env=os.environ | own | environment, stdout=subprocess.DEVNULL)
        try:
            with httpx.Client(trust_env=False) as client:
                while process.poll() is None:
                    with suppress(httpx.TransportError):
                        client.get(f"http://127.0.0.1:{port}/config")
                        break
                    time.sleep(0.05)
            assert process.poll() is None, "the server did not start"
            yield Server(f"http://127.0.0.1:{port}", process, Path(folder))
        finally:
            if "gradio" in command:  # its reload mode serves from a child process
                for child in psutil.Process(process.pid).children():
                    child.terminate()
            process.terminate()
            process.wait()


@contextmanager
def chromium():
    """The one on PATH or in CHROMIUM, else Playwright's own. It has a fake camera."""
    found = next(
        filter(
            None,
            map(shutil.which, (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")),
        ),
        None,
    )
    quiet = (
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--no-proxy-server",
        f"--disable-features={','.join(UNUSED_FEATURES)}",
        f"--host-resolver-rules=MAP {PUBLIC_NAME} 127.0.0.1",
    )
    camera = ("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=[*quiet, *camera])


def slow_down(page):
    """10 Mbit/s down, 5 up, and 100 ms. Returns the session, which must be kept."""
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", SLOW_LINK)
    return session


def settled(page, tab="explore"):
    page.wait_for_selector(f'.{tab}[aria-busy="false"]')


def open_tab(page, title):
    page.get_by_role("tab", name=title).click()
    settled(page, title.lower())


def open_more_options(page):
    """Unfolds Explore's options for experts, unless they are unfolded already."""
    if not page.locator(".explore .more[open]").count():
        page.locator(".explore .more > summary").click()


def explore_control(page, name, exact=True):
    """Returns Explore's button of this name, or the stop of the slider for this patch size, ready to be clicked."""
    if name.isdigit():
        return page.locator(".explore .size-slider").get_by_text(name, exact=True)
    if page.locator(".explore .more").get_by_role("button", name=name, exact=exact, include_hidden=True).count():
        open_more_options(page)
    return page.locator(".explore").get_by_role("button", name=name, exact=exact).first


def drag_finger(page, start, end, steps=6):
    """A real touch, which the browser may turn into scrolling."""
    session = page.context.new_cdp_session(page)
    for step in range(steps + 1):
        x, y = (first + (last - first) * step / steps for first, last in zip(start, end, strict=True))
        touch = {"type": "touchMove" if step else "touchStart", "touchPoints": [{"x": x, "y": y}]}
        session.send("Input.dispatchTouchEvent", touch)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()


def drop_files(page, *paths, on=None):
    """As from a file manager, so that folders can be dropped too. `on` is a locator, if the place matters."""
    box = on.bounding_box() if on else {"x": 200, "y": 300, "width": 0, "height": 0}
    place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, **place, "data": data})
    session.detach()


def call(client, name, *data):
    """A Gradio event over plain HTTP: the data of each message, of which the last may be an error."""
    sent = client.post(f"/gradio_api/call/{name}", json={"data": data})
    if sent.status_code != 200:
        return [{"error": sent.text}]
    text = client.get(f"/gradio_api/call/{name}/{sent.json()['event_id']}").text
    return [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: ") and line != "data: null"]


def explain_over_http(client, file, *rest):
    """/explain on a file's bytes. Returns its object, or {"error": ...}."""
    sent = client.post("/gradio_api/upload", files={"files": ("photo.jpg", file)})
    if sent.status_code != 200:
        return {"error": sent.text}
    last = call(client, "explain", {"path": sent.json()[0], "meta": {"_type": "gradio.FileData"}}, *rest)[-1]
    return last[0] if isinstance(last, list) else last


def ask(client, question, **scene):
    """One of the page's own questions. Returns its replies merged, the later over the earlier."""
    lines = client.post(f"{API}/ask/{question}", json={"picture": "dog", "model": "vit-s16", **scene}).text.splitlines()
    return {key: value for line in lines for key, value in json.loads(line).items()}


def http(url, **options):
    return httpx.Client(
        base_url=url, trust_env=False, timeout=120, verify=False, **options
    )  # loopback; loading certificates is slow
