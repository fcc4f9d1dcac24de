"""The app behind a real nginx, set up as people do, at a name that is not this machine's."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from benchmarks.harness import API, APP, PUBLIC_NAME, ROOT, ask, free_port, http, open_tab, server
from tests.helpers import DOG, wait_until
from tests.helpers.pages import upload

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not NGINX, reason="needs nginx")]

CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off; client_body_temp_path body; proxy_temp_path proxy;
  fastcgi_temp_path unused; uwsgi_temp_path unused; scgi_temp_path unused;
  {upstream}
  server {{
    listen 127.0.0.1:{port};
    location {path}/ {{
      proxy_pass {target};
      proxy_http_version 1.1;
      {headers}
    }}
  }}
}}"""
GRADIOS_GUIDE = "proxy_set_header Host $host; proxy_set_header X-Forwarded-Host $host;"  # which drops the port
OUR_MANUAL = "proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Proto $scheme;"


@contextmanager
def nginx(folder, path, target, headers, upstream=""):
    port = free_port()
    (folder / "nginx.conf").write_text(
        CONFIG.format(port=port, path=path, target=target, headers=headers, upstream=upstream)
    )

    def is_listening():
        try:
            return client.get("/")
        except httpx.TransportError:
            return None

    command = [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process, http(f"http://127.0.0.1:{port}") as client:
        try:
            wait_until(is_listening, 10)
            yield f"http://{PUBLIC_NAME}:{port}{path}/"
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def under_a_sub_path():
    with server(*APP, "--model", "vit-ti16", "--root-path", "vitdemo/") as running:
        yield running


def does_the_main_job(page):
    expect(page.locator(".explore .class").first).to_contain_text("lorikeet")
    upload(page, DOG.read_bytes())
    expect(page.locator(".explore .class").first).to_contain_text("golden retriever")
    open_tab(page, "Train")
    page.reload()
    open_tab(page, "Inside")
    assert page.evaluate("[...document.querySelectorAll('.inside img')].every((image) => image.naturalWidth)")


@pytest.mark.parametrize("headers", [GRADIOS_GUIDE, OUR_MANUAL])
@pytest.mark.parametrize("slash", ["/", ""], ids=["stripped", "kept"])
def test_under_a_sub_path(visit, under_a_sub_path, tmp_path, slash, headers):
    with nginx(tmp_path, "/vitdemo", under_a_sub_path.url + slash, headers) as url:
        does_the_main_job(visit(url=url))


def test_on_another_port_and_with_the_proxys_own_errors(visit, app, tmp_path):
    with nginx(tmp_path, "", app.url, GRADIOS_GUIDE) as url:
        does_the_main_job(page := visit(url=url))
        open_tab(page, "Explore")
        upload(page, bytes(2_000_000))  # over nginx's default limit
        expect(page.locator(".notices")).to_have_text(
            "The file is larger than this server, or a proxy in front of it, accepts.✕"
        )


def test_two_copies_as_in_the_manual(visit, app, under_a_sub_path, tmp_path):
    manual = (ROOT / "docs/hosting.md").read_text("utf-8")
    upstream = re.search(r"map \$cookie_copy.*?\n}\n", manual, re.DOTALL)[0]
    for port, running in ((7861, app), (7862, under_a_sub_path)):
        upstream = upstream.replace(f"127.0.0.1:{port}", running.url.removeprefix("http://"))
    headers = OUR_MANUAL + re.search(r"add_header Set-Cookie.*", manual)[0]
    with nginx(tmp_path, "/vitdemo", "http://copies/", headers, upstream) as url:
        does_the_main_job(visit(url=url))
        default_models = set()  # the copies differ in that
        for _ in range(24):
            with http(url.replace(PUBLIC_NAME, "127.0.0.1")) as visitor:
                default_models.add(visitor.get(f"{API}/setup").json()["model"])
                picture = visitor.post(f"{API}/pictures", content=DOG.read_bytes()).headers["X-Picture"]
                assert "classes" in ask(visitor, "search", picture=picture, model="vit-ti16", patch_size=56)
        assert default_models == {"vit-s16", "vit-ti16"}
