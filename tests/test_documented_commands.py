"""Each command in the README and the manual runs in a fresh process with empty caches, against local stand-ins.

The commands are read from the pages, so a new one is run without being listed here. Only their budgets are cut.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import safetensors.torch
import timm
import torch

import vitdemo
from benchmarks.common import VITDEMO
from benchmarks.harness import ROOT, ask, free_port, http, server
from tests.fresh_process.sitecustomize import shrunk
from tests.helpers import DOG, PAIR, PARROT, write_classes
from tests.helpers.labelled_pictures import write_kaggle_folder
from tests.helpers.stand_ins import checksums, cifar10_archive, file_host, hub_host, push_real_weights
from tests.helpers.tiny_models import files_of, tiny_classifier, tiny_siglip
from vitdemo.cli import app
from vitdemo.loading import hub
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.model.traced_vit import TracedViT

PROGRAMS = {
    "vitdemo": VITDEMO,
    "torchrun": (sys.executable, "-m", "torch.distributed.run"),
    "python": (sys.executable,),
}
# `make` is what runs these tests, and test_deployment.py has the commands that install and that make a Space.
RUN_ELSEWHERE = {"make", "pip", "hf", "mkdir"}
SUBCOMMANDS = {command.callback.__name__ for command in app.registered_commands}
BUDGETS = {"train": ["--epochs", "1"], "adapt": ["--steps", "1"]}  # of two equal options, the last counts
REAL = ("vit-ti16", "vit-s16", "hybrid-ti", "dinov2-s", "resnet50")
SHRUNK = ("vit-b16", "vit-l16")
CLIP = "vit_base_patch32_clip_224.openai"


def commands_in(page):
    """The lines of its shell blocks, and the whole commands in its sentences, in order and as lists of words."""
    commands = []
    pattern = r"^```(?:sh|bash|shell|console)\n(.*?)^```|`(vitdemo [^`]+|python app\.py)`"
    for block, inline in re.findall(pattern, page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
        lines = (block or inline).replace("\\\n", " ").splitlines()
        for words in filter(None, (shlex.split(line, comments=True) for line in lines)):
            is_only_a_name = "COMMAND" in words or words[-1] in SUBCOMMANDS or re.fullmatch("--(?!help).*", words[-1])
            if block or not is_only_a_name:
                commands.append(words)
    return commands


PAGES = {page.name: commands_in(page) for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def test_every_documented_program_is_run_and_every_subcommand_is_documented():
    commands = [words for page in PAGES.values() for words in page]
    assert {words[0] for words in commands} <= PROGRAMS.keys() | RUN_ELSEWHERE
    assert SUBCOMMANDS - {"serve"} <= {words[1] for words in commands if words[0] == "vitdemo" and words[1:]}


@pytest.fixture(scope="module")
def environment():
    """A function from a folder for the caches to the variables that lead a process to the stand-ins."""
    archive, batches = cifar10_archive()
    with hub_host() as host, file_host({"cifar-10-python.tar.gz": archive}) as mirror:
        torch.manual_seed(0)
        push_real_weights(host, *REAL)
        for entry in map(CATALOGUE.get, SHRUNK):
            weights = safetensors.torch.save(TracedViT(shrunk(entry.config)).state_dict())
            host.push(entry.repository, {hub.WEIGHTS: weights})
        host.push(CATALOGUE["siglip-b16"].repository, files_of(*tiny_siglip()))
        host.push(f"timm/{CLIP}", {hub.WEIGHTS: safetensors.torch.save(timm.create_model(CLIP).half().state_dict())})
        meta, train, test = checksums(batches)
        cifar10 = {
            "url": f"{mirror.url}/cifar-10-python.tar.gz",
            "tgz_md5": hashlib.md5(archive).hexdigest(),
            "train_list": [train],
            "test_list": [test],
            "meta": {"filename": meta[0], "key": "label_names", "md5": meta[1]},
        }
        variables = {
            "STAND_INS": json.dumps({"shrunk": SHRUNK, "cifar10": cifar10}),
            "PYTHONPATH": os.pathsep.join(map(str, [ROOT / "tests/fresh_process", ROOT])),
            "BROWSER": "true",  # a program that does nothing
            "PET_MASTER_ADDR": "127.0.0.1",  # torchrun's options
            "PET_MASTER_PORT": str(free_port()),
        }
        # A download that has no stand-in ends at the mirror, which refuses it, and never reaches another host.
        variables |= dict.fromkeys(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"], mirror.url)
        yield lambda caches: variables | host.environment(caches) | {"no_proxy": "127.0.0.1,localhost"}


@pytest.fixture
def folder(tmp_path):
    """The files that the manual supposes its reader to have."""
    folder = tmp_path / "work"
    for name, photo in (("ant", PARROT), ("bee", DOG)):
        (folder / "photos" / name).mkdir(parents=True)
        shutil.copy(photo, folder / "photos" / name)
    shutil.copytree(folder / "photos", folder / "PHOTOS", dirs_exist_ok=True)
    write_classes(folder / "my-photos")
    write_kaggle_folder(folder / "kaggle")
    shutil.copy(PAIR, folder / "cat.jpg")
    shutil.copy(ROOT / "app.py", folder)
    shutil.copy(ROOT / "tests/fixtures/talk-format-1.talk", folder / "my.talk")
    tiny_classifier(["ant", "bee"]).save_pretrained(folder / "my-folder")
    bees = vitdemo.load(folder / "my-folder")
    vitdemo.load(bees, preprocessing=bees.preprocessing).save(folder / "bees")
    return folder


def run(words, folder, variables):
    program, *arguments = words[: words.index(">")] if ">" in words else words
    arguments = ["127.0.0.1" if word == "0.0.0.0" else word for word in arguments]  # A test serves only this machine.
    subcommand = next((word for word in arguments if word in SUBCOMMANDS), None)
    command = [*PROGRAMS[program], *arguments, *BUDGETS.get(subcommand, [])]
    if subcommand in (None, "serve") and "--help" not in arguments:
        with server(*command, cwd=folder, **variables) as running, http(running.url) as client:
            name = arguments[arguments.index("--model") + 1] if "--model" in arguments else "vit-s16"
            assert ask(client, "show", model=os.path.basename(name)).get("classes"), words  # noqa: PTH119
        return
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout and "Traceback" not in done.stderr, (words, done.stderr)
    if "--out" in arguments:
        assert (folder / arguments[arguments.index("--out") + 1]).exists(), words
    if "--json" in arguments:
        assert all(map(json.loads, done.stdout.splitlines())), words


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if any(words[0] in PROGRAMS for words in PAGES[page])])
def test_the_commands_of_a_page_run_in_order(page, folder, environment, tmp_path):
    for words in PAGES[page]:
        if "swin.pth" in words:
            swin = timm.create_model("swin_tiny_patch4_window7_224", num_classes=2)
            torch.save({"model": swin.state_dict(), "classes": ["goldfish", "lorikeet"]}, folder / "swin.pth")
        if words[0] in PROGRAMS:
            run(words, folder, environment(tmp_path / "caches"))
            shutil.rmtree(tmp_path / "caches", ignore_errors=True)
