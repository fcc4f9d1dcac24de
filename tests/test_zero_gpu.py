"""On a Space with ZeroGPU hardware, everything runs on the CPU and nobody's quota is used."""

import sys

import pytest
import torch

from benchmarks.harness import API, ask, explain_over_http, http, server
from tests.helpers import DOG, VISITOR, start_run, wait_for_run
from tests.helpers.stand_ins import zero_gpu_scheduler
from vitdemo.model.hardware import choose_device


def test_the_device_is_the_cpu_whatever_is_asked_for(monkeypatch):
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    monkeypatch.delenv("VITDEMO_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: pytest.fail("This would start CUDA."))
    assert choose_device().type == "cpu"
    with pytest.warns(UserWarning, match="uses the CPU"):
        assert choose_device("cuda").type == "cpu"


@pytest.mark.slow
@pytest.mark.parametrize("order", ["spaces-first", "model-first"])
def test_a_space_with_the_real_spaces_package(order):
    with zero_gpu_scheduler() as (url, asked):
        space = {"SYSTEM": "spaces", "SPACE_ID": "owner/vitdemo", "CPU_CORES": "2", "NO_PROXY": "127.0.0.1"}
        zero = {"SPACES_ZERO_GPU": "true", "SPACES_ZERO_DEVICE_API_URL": url}
        with (
            server(sys.executable, "-m", "tests.helpers.zero_gpu_app", order, **space, **zero) as running,
            http(running.url) as client,
        ):
            for model in ("vit-ti16", "vit-s16"):
                best = ask(client, "show", model=model, view={"kind": "class"})["classes"][0]
                assert best["label"] == "golden retriever"
            if order == "model-first":
                name = start_run(client, data="shapes", minutes=5).json()["name"]
                wait_for_run(client, lambda run: run["history"])
                assert explain_over_http(client, DOG.read_bytes(), "vit-s16", 8)["grid"] == [28, 28]
                client.post(f"{API}/runs/{name}/stop", headers=VISITOR)
                assert not wait_for_run(client)["finished"]
            assert asked == ["/startup-report"]
