"""Installed elsewhere, on a simulated Space, and with no network."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import psutil
import pytest

from benchmarks.harness import API, APP, ROOT, ask, http, server
from tests.helpers import FORMAT_1
from tests.helpers.stand_ins import file_host
from vitdemo.loading.catalogue import CATALOGUE, DEFAULT_MODEL

OFFLINE = """
import fcntl, socket, struct, time
from benchmarks.harness import APP, ask, http, server
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 0x41))  # loopback up; there is nothing else
with server(*APP) as running, http(running.url) as client:
    print(ask(client, "column", beside={"model": "resnet50"}, view={"kind": "class"})["classes"][0]["label"])
    start = time.monotonic()
    print(ask(client, "show", model="vit-h14")["error"], time.monotonic() - start < 10)
"""


def test_every_folder_of_source_is_in_the_package():
    """The packages are listed by hand, because the example photos join them from another folder."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    files = [file for suffix in ("py", "js", "css", "html") for file in (ROOT / "vitdemo").rglob(f"*.{suffix}")]
    assert {".".join(file.parent.relative_to(ROOT).parts) for file in files} <= set(listed)


@pytest.mark.slow
def test_installed_from_git_it_serves_on_loopback_and_keeps_runs_over_a_restart(tmp_path, visit):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "node_modules", "runs"))
    subprocess.run(
        "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm test",
        shell=True,
        cwd=clone,
        check=True,
    )
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--target",
            tmp_path / "site",
            f"git+{clone.as_uri()}",
        ],
        check=True,
    )
    assert (tmp_path / "site/vitdemo/examples/CREDITS.md").exists()
    (installed,) = tmp_path.glob("site/vitdemo-*.dist-info")
    assert re.search("License-Expression: MIT AND .*CC-BY.*adapters", (installed / "METADATA").read_text("utf-8"))
    assert "non-commercial" in (installed / "licenses/vitdemo/adapters/README.md").read_text("utf-8")
    command, owner = (
        (tmp_path / "site/bin/vitdemo", "--no-browser", "--model", "vit-ti16", "--model", FORMAT_1),
        {"X-Visitor": "a" * 20},
    )
    with (
        server(
            *command, cwd=tmp_path, PYTHONPATH=str(tmp_path / "site"), VITDEMO_RUNS=str(tmp_path / "runs")
        ) as running,
        http(running.url) as client,
    ):
        listening = [
            link.laddr.ip for link in psutil.Process(running.process.pid).net_connections() if link.status == "LISTEN"
        ]
        assert listening == ["127.0.0.1"]
        page = visit(url=running.url)
        assert page.locator(".explore [aria-label=Model] option").count() == 2 and "lorikeet" in page.inner_text(
            ".explore .classes"
        )
        with open(shutil.make_archive(tmp_path / "run", "zip", FORMAT_1), "rb") as file:  # noqa: PTH123
            name = client.post(f"{API}/runs/new", headers=owner, files={"run": file}).json()["name"]
    with server(*APP, VITDEMO_RUNS=str(tmp_path / "runs")) as running, http(running.url) as client:
        assert len(ask(client, "show", model=name, visitor="a" * 20)["classes"]) == 2


def test_the_manuals_commands_for_a_space_are_the_hubs_and_ask_for_the_free_hardware():
    commands = re.findall(r"^hf .*", (ROOT / "docs/hosting.md").read_text(), re.MULTILINE)
    assert "--flavor zero-a10g" in next(command for command in commands if "create" in command)
    assert "--private" in next(command for command in commands if "buckets create" in command)
    with file_host({}) as hub:  # it answers no POST, so a command that was understood fails there
        for command in (command for command in commands if "login" not in command):
            words = [sys.executable, "-m", "huggingface_hub.cli.hf", *command.replace("../space", "docs").split()[1:]]
            own = {
                "HF_ENDPOINT": hub.url,
                "HF_TOKEN": "hf_x",
                "HF_HUB_DISABLE_UPDATE_CHECK": "1",
                "NO_PROXY": "127.0.0.1",
            }
            said = subprocess.run(words, cwd=ROOT, env=os.environ | own, capture_output=True, text=True).stderr
            assert hub.url in said, command


def test_the_front_matter_agrees_with_the_code():
    front = (ROOT / "README.md").read_text().split("---")[1]
    assert f"{CATALOGUE[DEFAULT_MODEL].repository} model.safetensors" in front
    assert set(re.findall(r"timm/\S+", front)) <= {entry.repository for entry in CATALOGUE.values()}
    assert re.search(r"sdk_version: (\d+\.\d+)", front)[1] in (ROOT / "requirements.txt").read_text()


@pytest.mark.slow
def test_with_the_network_really_gone():
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("needs a network namespace")
    lines = subprocess.check_output(["unshare", "-rn", sys.executable, "-c", OFFLINE], cwd=ROOT, text=True).splitlines()
    assert lines[0] == "golden retriever"
    assert "no connection" in lines[1] and lines[1].endswith("True")
