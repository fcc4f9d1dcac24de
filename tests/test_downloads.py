"""Weights and data sets from hosts that change, are slow, hang, cut off or refuse."""

import errno
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch
import transformers
from huggingface_hub import constants, file_download
from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter
from torchvision import datasets

import vitdemo
from benchmarks.common import VITDEMO
from benchmarks.harness import API, ROOT, ask, http, server
from tests.helpers import DOG, VISITOR, close, start_run, wait_for_run
from tests.helpers.stand_ins import checksums, file_host, hub_host, mnist_files, push_real_weights
from tests.helpers.tiny_models import files_of, tiny_classifier, tiny_siglip
from vitdemo import DownloadError
from vitdemo.data import published_sets
from vitdemo.data.sources import open_data
from vitdemo.errors import DiskError
from vitdemo.loading import hub
from vitdemo.loading.catalogue import CATALOGUE

WEIGHTS = safetensors.torch.save({"weight": torch.arange(100_000.0)})
# The app with the mirror in MIRROR, and the layout of threads that MPS gets.
MIRRORED_APP = """
import json, os, torch
from torchvision import datasets
import vitdemo
from vitdemo.app.services.scheduling import scheduler, threads
datasets.MNIST.mirrors, datasets.MNIST.resources = [os.environ["MIRROR"]], json.loads(os.environ["RESOURCES"])
scheduler.Cores = lambda device: threads.Cores(torch.device("mps"))
vitdemo.create_app(["vit-ti16", "vit-s16", "hybrid-ti"]).launch()
"""


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A Hub that has owner/name. The client reads in small chunks, gives up soon, and does not wait between tries."""
    with hub_host() as host:
        host.push("owner/name", {hub.WEIGHTS: WEIGHTS})
        settings = {
            "ENDPOINT": host.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": host.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "DOWNLOAD_CHUNK_SIZE": 50_000,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(file_download, "time", SimpleNamespace(sleep=lambda seconds: None))
        monkeypatch.setenv("VITDEMO_DATA", str(tmp_path / "data"))
        yield host


@pytest.fixture
def impatient(monkeypatch):
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        monkeypatch.setattr(constants, name, 0.3)


def fetch(progress=None):
    return hub.snapshot("owner/name", progress).fetch_weights()


def go_offline(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def model_files(labels, seed=0, mean=0.5, **options):
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32}, image_mean=[mean] * 3)
    return files_of(tiny_classifier(labels, seed), **options) | files_of(processor)


def load(name="owner/mine"):
    return vitdemo.load(name, "fp32", device="cpu")


def check_is(model, labels, seed, mean=0.5):
    """Its labels, its weights and its preprocessing each come from another file."""
    assert model.labels == labels and model.preprocessing.mean == pytest.approx([mean] * 3)
    close(model.vit.cls_token, tiny_classifier(labels, seed).vit.embeddings.cls_token.detach())


def test_progress_only_rises_through_cuts_and_the_cache_is_the_hubs_own(host):
    host.cut_after, reports = 150_000, []
    path = fetch(lambda *report: reports.append(report))
    assert path.read_bytes() == WEIGHTS and host.starts[1:] == [0, 150_000, 300_000]
    assert reports == sorted(reports) and len(reports) > 3 and {total for _, total in reports} == {len(WEIGHTS)}
    assert reports[-1][0] == len(WEIGHTS)
    host.silent_for = ""
    assert hub.snapshot("owner/name", unless_cached=[hub.WEIGHTS]).fetch_weights() == hub.cached("owner/name") == path


def test_progress_follows_the_bytes_that_xet_storage_receives():
    reports = []
    bar = hub._progress_bar_class(lambda *report: reports.append(report))
    with XetDownloadProgressReporter(reconstruction_desc="", total=100, log_level=0, tqdm_class=bar) as reporter:
        for received, written in ((30, 0), (60, 20), (90, 100)):
            counts = {"total_bytes": 100, "total_bytes_completed": written, "total_transfer_bytes_completed": received}
            rates = {"total_bytes_completion_rate": 1, "total_transfer_bytes_completion_rate": 1}
            reporter.update_progress(SimpleNamespace(**counts, **rates))
    assert reports == sorted(reports) and set(reports) == {(30, 100), (60, 100), (100, 100)}


def test_a_model_that_was_pushed_again_is_refreshed_and_then_opens_offline(host, monkeypatch):
    first = host.push("owner/mine", model_files(("a", "b"), 1))
    check_is(load(), ("a", "b"), 1)
    host.push("owner/mine", model_files(("c", "d"), 2, mean=0.25))
    check_is(load(), ("c", "d"), 2, mean=0.25)
    check_is(load(f"owner/mine@{first}"), ("a", "b"), 1)
    go_offline(monkeypatch)
    check_is(load(), ("c", "d"), 2, mean=0.25)
    check_is(load(f"owner/mine@{first}"), ("a", "b"), 1)


def test_a_push_during_a_download_mixes_no_files(host):
    host.push("owner/mine", model_files(("a", "b"), 1))
    later = model_files(("c", "d"), 2, mean=0.25)
    host.after_listing = lambda: host.push("owner/mine", later)
    check_is(load(), ("a", "b"), 1)


def test_a_refresh_that_breaks_off_leaves_the_old_model_and_says_so(host, caplog):
    host.push("owner/mine", model_files(("a", "b"), 1))
    load()
    host.push("owner/mine", model_files(("c", "d"), 2))
    host.nothing_past = 2000  # the configs arrive, and the weights do not
    with pytest.raises(DownloadError, match="owner/mine: the connection was cut"):
        load()
    host.reply = lambda request: request.send_error(503)
    check_is(load(), ("a", "b"), 1)
    assert "cached copy of owner/mine, which may be out of date" in caplog.text
    del host.reply
    host.nothing_past = None
    check_is(load(), ("c", "d"), 2)


def test_shards_and_the_newer_processor_file_come_and_nothing_else_does(host):
    files = model_files(("a", "b"), 1, mean=0.25, max_shard_size=2000)
    processor = {"image_processor": json.loads(files.pop("preprocessor_config.json"))}
    files["processor_config.json"] = json.dumps(processor).encode()
    host.push("owner/mine", files | dict.fromkeys(["pytorch_model.bin", "code.py", "checkpoint-1/config.json"], b"{}"))
    check_is(load(), ("a", "b"), 1, mean=0.25)
    assert len(files) > 4 and {path.name for path in hub.snapshot("owner/mine").folder.iterdir()} == set(files)


def test_what_is_cached_does_not_decide_which_weights_a_clip_gets(host):
    host.push("owner/clip", {hub.PICKLED_WEIGHTS: b"the picture tower", hub.CLIP_WEIGHTS: WEIGHTS})
    file_download.hf_hub_download("owner/clip", hub.PICKLED_WEIGHTS)  # as timm does
    assert hub.snapshot("owner/clip").fetch_weights(hub.TIMM_WEIGHTS).name == hub.CLIP_WEIGHTS


def test_a_catalogue_model_that_is_here_opens_without_asking_the_hub(real_ti16, host):
    host.push(CATALOGUE["vit-ti16"].repository, {hub.WEIGHTS: real_ti16})
    host.push(CATALOGUE["siglip-b16"].repository, files_of(*tiny_siglip()))
    for _ in range(2):
        host.asked.clear()
        assert load("vit-ti16").labels and load("siglip-b16").text
    assert not host.asked


@pytest.fixture(scope="module")
def real_ti16():
    return hub.snapshot(CATALOGUE["vit-ti16"].repository, unless_cached=[hub.WEIGHTS]).fetch_weights().read_bytes()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("owner/nmae", "no public model of that name. Check the spelling"),
        ("owner/gated", "it is gated. Accept its terms"),
        ("owner/name@v2", "no such branch, tag or commit"),
        ("owner/name", "has no config.json"),
        ("owner/empty", "has no model.safetensors and no"),
    ],
)
def test_the_hubs_refusals_are_named(host, name, cause):
    config = {"config.json": model_files(("a", "b"))["config.json"]}
    for repository in ("owner/gated", "owner/empty"):
        host.push(repository, config)
    host.gated.add("owner/gated")
    with pytest.raises(DownloadError, match=cause):
        load(name)


def test_a_hub_that_never_answers_times_out(host, impatient):
    host.silent_for = ""
    with pytest.raises(DownloadError, match="does not answer"):
        fetch()


def test_a_hub_that_falls_silent_in_the_file_times_out(host, request):
    snapshot, host.pause = hub.snapshot("owner/name"), 5
    request.getfixturevalue("impatient")
    constants.DOWNLOAD_CHUNK_SIZE = len(WEIGHTS)  # no try gets as far as one chunk
    with pytest.raises(DownloadError, match="does not answer"):
        snapshot.fetch_weights()


def test_a_full_disk_is_not_blamed_on_the_network(host, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(file_download, "http_get", fail)
    with pytest.raises(DiskError, match=r"Cannot write owner/name to .*hub: No space left"):
        fetch()


@pytest.mark.parametrize("damage", [WEIGHTS[:1000], b"", WEIGHTS[:-8] + bytes(8)], ids=["cut", "empty", "zeroed"])
def test_a_damaged_file_is_fetched_again(host, damage, monkeypatch):
    fetch().write_bytes(damage)
    with monkeypatch.context() as patch, pytest.raises(DownloadError, match="the copy here is damaged"):
        go_offline(patch)
        fetch()
    assert hub.snapshot("owner/name", unless_cached=[hub.WEIGHTS]).fetch_weights().read_bytes() == WEIGHTS


def test_without_links_as_on_windows_one_copy_is_kept(host, tmp_path, monkeypatch):
    monkeypatch.setattr(file_download, "are_symlinks_supported", lambda *_, **__: False)
    fetch().write_bytes(b"")
    path = fetch()
    assert [file for file in tmp_path.rglob("*") if file.stat().st_size == len(WEIGHTS)] == [path]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The second mirror of MNIST. The first has no files."""
    monkeypatch.setenv("VITDEMO_DATA", str(tmp_path))
    with file_host({}) as empty, file_host(mnist_files()) as mirror:
        monkeypatch.setattr(datasets.MNIST, "mirrors", [f"{empty.url}/", f"{mirror.url}/"])
        monkeypatch.setattr(datasets.MNIST, "resources", checksums(mirror.files))
        yield mirror


def test_a_data_set_takes_the_next_mirror_shows_progress_and_mends_itself(mirror, tmp_path):
    mirror.cut_after, reports = 300_000, []
    with pytest.raises(DownloadError, match=r"Could not download mnist: .*corrupted"):
        open_data("mnist")
    mirror.cut_after, mirror.pause = None, 0.05
    assert len(open_data("mnist", progress=lambda *report: reports.append(report)).train) == 600
    assert reports and all(0 <= done < total for done, total in reports)
    (tmp_path / "MNIST/raw/train-images-idx3-ubyte").write_bytes(b"cut")
    mirror.files = {}
    assert len(open_data("mnist").train) == 600


def test_a_mirror_that_never_answers_times_out(mirror, monkeypatch):
    monkeypatch.setattr(published_sets, "SILENCE", 0.3)
    mirror.silent_for = ""
    with pytest.raises(DownloadError, match="mnist: the server does not answer"):
        open_data("mnist")


@pytest.mark.slow
def test_download_says_ready_only_of_a_model_that_loads(tmp_path):
    with hub_host() as host:
        push_real_weights(host, "vit-ti16")
        host.push(CATALOGUE["vit-s16"].repository, {hub.WEIGHTS: WEIGHTS})
        options = {"cwd": ROOT, "env": os.environ | host.environment(tmp_path), "capture_output": True, "text": True}
        done = subprocess.run([*VITDEMO, "download", "vit-ti16", "vit-s16"], **options)
        assert (done.stdout, done.returncode) == ("vit-ti16 is ready.\n", 1) and "Traceback" not in done.stderr
        next(tmp_path.glob("hub/*tiny*/snapshots/*/*")).write_bytes(b"cut")
        assert "golden retriever" in subprocess.run([*VITDEMO, "explain", DOG, "--model", "vit-ti16"], **options).stdout


@pytest.mark.slow
def test_in_the_app_downloads_show_progress_and_hold_up_nobody(tmp_path):
    with hub_host() as host, file_host(mnist_files()) as mirror:
        push_real_weights(host, "vit-ti16", "hybrid-ti")
        host.silent_for, host.pause, mirror.pause = "vit_small", 0.005, 0.5
        own = {"MIRROR": f"{mirror.url}/", "RESOURCES": json.dumps(checksums(mirror.files))}
        own |= host.environment(tmp_path) | {"HF_HUB_ETAG_TIMEOUT": "100"}
        with (
            server(sys.executable, "-c", MIRRORED_APP, **own) as running,
            http(running.url) as client,
            ThreadPoolExecutor(1) as threads,
        ):
            hanging = threads.submit(ask, client, "show", model="vit-s16")
            time.sleep(0.5)
            lines = client.post(f"{API}/ask/show", json={"model": "hybrid-ti", "picture": "dog"}).text
            assert "Downloading: 10 of 25 MB" in lines
            for name in ("vit-ti16", "hybrid-ti"):
                assert ask(client, "show", model=name)["classes"] and not hanging.done()
            host.closing.set()
            assert "Could not download" in hanging.result()["error"]

            start_run(client, data="mnist", epochs=1, changes={"depth": 1})
            assert wait_for_run(client, lambda run: run.get("fraction"))["status"].startswith("Downloading: ")
            other = {"X-Visitor": "o" * 20}
            name = start_run(client, other, data="shapes").json()["name"]  # the download takes no slot
            client.delete(f"{API}/runs/{name}", headers=other)
            assert wait_for_run(client, headers=VISITOR)["finished"]
