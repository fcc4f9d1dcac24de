"""The main job in Firefox and WebKitGTK. It needs Debian's firefox-esr, webkit2gtk-driver and xvfb.

python -m benchmarks.other_browsers [FOLDER FOR SCREENSHOTS]
"""

import base64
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

import httpx

import vitdemo
from benchmarks.common import row
from benchmarks.harness import APP, free_port, http, server
from vitdemo.app.services.storage.picture_store import EXAMPLES_FOLDER

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
WEBKIT = shutil.which("Xvfb") and shutil.which("WebKitWebDriver")
DOG = EXAMPLES_FOLDER / "dog.jpg"
PATIENCE = 60  # seconds
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
# The few WebDriver commands that are used here: each one's name in Firefox's Marionette, and its path over HTTP.
COMMANDS = {
    "Navigate": "POST /url",
    "Refresh": "POST /refresh",
    "Back": "POST /back",
    "SetWindowRect": "POST /window/rect",
    "ExecuteScript": "POST /execute/sync",
    "FindElement": "POST /element",
    "ElementClick": "POST /element/{id}/click",
    "ElementSendKeys": "POST /element/{id}/value",
    "TakeScreenshot": "GET /screenshot",
}


class Browser:
    """A browser that is driven by `send(command, **parameters)`."""

    def __init__(self, send, capabilities):
        self.send = send
        self.name = "{browserName} {browserVersion}".format(**capabilities)

    def run(self, script, *arguments):
        """Runs the body of a function. If that returns a promise, this waits for its value."""
        return self.send("ExecuteScript", script=script, args=arguments)

    def element(self, selector):
        return next(iter(self.send("FindElement", using="css selector", value=selector).values()))

    def click(self, selector):
        self.send("ElementClick", id=self.element(selector))

    def choose_file(self, path):
        self.run("document.querySelector('.picture-file').hidden = false")
        self.send("ElementSendKeys", id=self.element(".picture-file"), text=str(path))

    def wait_for(self, selector, text):
        deadline = time.monotonic() + PATIENCE
        while text not in (
            said := self.run("return document.querySelector(arguments[0])?.textContent ?? ''", selector)
        ):
            assert time.monotonic() < deadline, f"{self.name}: {selector} says {said!r}, not {text!r}"
            time.sleep(0.2)

    def screenshot(self, folder, name):
        if folder:
            png = base64.b64decode(self.send("TakeScreenshot", full=False))
            Path(folder, f"{self.name.split()[0]}-{name}.png").write_bytes(png)


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **QUIET | options) as process:
        try:
            yield process
        finally:
            process.terminate()


def once_it_listens(connect):
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(ConnectionRefusedError, httpx.ConnectError):
            return connect()
        time.sleep(0.2)
    raise TimeoutError("The browser did not start.")


@contextmanager
def firefox(preferences=None):
    """Speaks Marionette, which is built into Firefox, since Debian has no geckodriver. It has a fake camera."""
    port = free_port()
    settings = {
        "marionette.port": port,
        "media.navigator.streams.fake": True,
        "media.navigator.permission.disabled": True,
        **(preferences or {}),
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in settings.items())
        Path(profile, "user.js").write_text("\n".join(lines))
        with (
            running(FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile),
            once_it_listens(lambda: socket.create_connection(("127.0.0.1", port), PATIENCE)) as connection,
            connection.makefile("rb") as stream,
        ):

            def receive():
                """A message is its length, a colon, and JSON."""
                digits = b""
                while (byte := stream.read(1)) not in (b":", b""):
                    digits += byte
                return json.loads(stream.read(int(digits)))

            def send(command, **parameters):
                message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
                connection.sendall(b"%d:%s" % (len(message), message))
                *_, error, result = receive()
                assert not error, error
                return result.get("value", result)

            receive()  # its greeting
            yield Browser(send, send("NewSession")["capabilities"])


@contextmanager
def webkit():
    """WebKitGTK has no headless mode, so it gets a virtual screen of its own."""
    port = free_port()
    with running("Xvfb", "-displayfd", "1", "-screen", "0", "1400x1000x24", stdout=subprocess.PIPE) as screen:
        display = {"DISPLAY": f":{int(screen.stdout.readline())}"}
        with (
            running("WebKitWebDriver", f"--port={port}", env=os.environ | display),
            http(f"http://127.0.0.1:{port}") as client,
        ):
            reply = once_it_listens(lambda: client.post("/session", json={"capabilities": {}})).json()["value"]
            session = f"/session/{reply['sessionId']}"

            def send(command, **parameters):
                method, path = COMMANDS[command].format(**parameters).split()
                response = client.request(method, session + path, json=parameters if method == "POST" else None)
                assert response.is_success, response.text
                return response.json()["value"]

            try:
                yield Browser(send, reply["capabilities"])
            finally:
                client.delete(session)


def main_job(browser, url, exported, folder):
    browser.send("SetWindowRect", width=1280, height=820)
    browser.send("Navigate", url=url)
    browser.wait_for(".explore .class", "lorikeet")
    browser.choose_file(DOG)
    browser.wait_for(".explore .class", "golden retriever")
    time.sleep(0.5)  # for the photo to be saved
    browser.send("Refresh")
    browser.wait_for(".explore .class", "golden retriever")
    browser.click(".size-slider span:nth-child(5)")
    browser.wait_for(".arithmetic", "7 × 7")
    browser.click("[aria-label='Layer 3']")
    browser.click(".explore .stage canvas")
    browser.wait_for(".caption", "By layer 3, the bright patches have contributed most to the outlined patch")
    browser.screenshot(folder, "explore")
    browser.click(".explore .class")
    browser.wait_for(".caption", "evidence for")
    browser.send("Back")
    browser.wait_for(".caption", "By layer 3")
    for place, (selector, text) in enumerate([(".compare .layer", "Rollout"), (".inside .whole-model", "residual")], 2):
        browser.click(f"[role=tab]:nth-child({place})")
        browser.wait_for(selector, text)
    browser.screenshot(folder, "inside")
    browser.send("Navigate", url=exported.as_uri())
    browser.wait_for(".caption", "contributed most to the model’s answer")


def main(folder=None):
    with server(*APP) as app, tempfile.TemporaryDirectory() as scratch:
        vitdemo.explain(vitdemo.load(), DOG).save(exported := Path(scratch, "dog.html"))
        for opened in (firefox, webkit):
            with opened() as browser:
                main_job(browser, app.url, exported, folder)
                row(browser.name, "does the main job")


if __name__ == "__main__":
    main(*sys.argv[1:])
