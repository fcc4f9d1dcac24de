"""Other machines than this one, simulated: old CPUs, GPUs that fail, Windows, and disks that are full."""

import errno
import os
import subprocess
import sys
import xml.dom.minidom
from pathlib import Path

import pytest
import torch

import vitdemo
from benchmarks.common import VITDEMO
from benchmarks.harness import ROOT
from tests.helpers import DOG, TINY_RUN, close, model, write_classes
from vitdemo import InputError, Run
from vitdemo.figures.export import render
from vitdemo.model import hardware
from vitdemo.model.traced_vit import TracedViT
from vitdemo.training.distributed import Processes
from vitdemo.training.muon import Muon
from vitdemo.training.optimiser_step import OptimiserStep
from vitdemo.training.recipes import RECIPES

WITHOUT_BF16 = """
import sys, torch, vitdemo
from torch.utils._python_dispatch import TorchDispatchMode
class NoBf16(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        assert not any(getattr(each, "dtype", None) == torch.bfloat16 for each in arguments), function
        return function(*arguments, **options or {})
with NoBf16():
    vitdemo.train(sys.argv[1], sys.argv[2], epochs=1)
print(vitdemo.load("vit-ti16").precision)
try:
    vitdemo.load("vit-ti16", "bf16")
except vitdemo.InputError as error:
    print(error)
"""


@pytest.mark.slow
def test_a_cpu_without_bf16_never_computes_in_it(tmp_path):
    capped = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "VITDEMO_DEVICE": "cpu"}
    command = [sys.executable, "-c", WITHOUT_BF16, write_classes(tmp_path / "data"), tmp_path / "run"]
    said = subprocess.check_output(command, cwd=ROOT, env=os.environ | capped, text=True)
    assert said.startswith("fp32\nbf16 is for the linear layers of ViTs and the like, on x86 CPUs that support it")


def test_our_muon_takes_the_steps_of_torchs():
    torch.manual_seed(0)
    theirs = [torch.randn(shape) for shape in ((24, 8), (24, 8), (8, 36))]
    ours = [*map(torch.clone, theirs[:2]), theirs[2].view(8, 3, 3, 4).movedim(-1, 1).contiguous()]
    reference = torch.optim.Muon(theirs, 0.05, 0.1, 0.9, adjust_lr_fn="match_rms_adamw")
    optimiser = Muon(ours, 0.1, torch.float32)
    optimiser.param_groups[0]["lr"] = 0.05
    for _ in range(3):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.movedim(1, -1).flatten(1).clone()
        optimiser.step()
        reference.step()
    close([weight.movedim(1, -1).flatten(1) for weight in ours], theirs, 0.004)  # steps are about 0.03


def test_the_device_is_chosen_by_argument_then_by_variable(monkeypatch):
    monkeypatch.setenv("VITDEMO_DEVICE", "cuda:99")
    assert vitdemo.load("vit-ti16", device="cpu").device.type == "cpu"
    for start in (lambda: vitdemo.load("vit-ti16"), lambda: vitdemo.train("shapes", "never made")):
        with pytest.raises(InputError, match=r"cuda:99 cannot be used.*Choose the device cpu"):
            start()
    with pytest.raises(InputError, match="no device 'gpu'"):
        vitdemo.load(device="gpu")


def test_a_gpu_that_is_seen_but_fails_gives_way_to_the_cpu(monkeypatch):
    monkeypatch.delenv("VITDEMO_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "_device_fault", lambda name: "no kernel image is available.")
    with pytest.warns(UserWarning, match="no kernel image"):
        assert hardware.choose_device().type == "cpu"


def test_training_leaves_the_hosts_random_numbers_alone(tmp_path, monkeypatch):
    seeded = []
    for module in (torch.cuda, torch.xpu):  # torch.manual_seed calls these, whether or not there is such a device
        monkeypatch.setattr(module, "manual_seed_all", seeded.append)
    data, before = write_classes(tmp_path / "data"), torch.get_rng_state()
    run = vitdemo.train(data, tmp_path / "run", epochs=2, dropout=0.1, device="cpu", **TINY_RUN)
    for method, epochs in (("head", None), ("full", 1)):
        vitdemo.finetune(data, tmp_path / method, run, method, epochs=epochs, device="cpu")
    assert not seeded and torch.equal(torch.get_rng_state(), before)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_training_on_a_gpu_restores_its_generator(tmp_path):
    before = torch.cuda.get_rng_state()
    vitdemo.train(write_classes(tmp_path / "data"), tmp_path / "run", epochs=2, dropout=0.1, device="cuda", **TINY_RUN)
    assert torch.equal(torch.cuda.get_rng_state(), before)


def test_on_mps_a_hybrid_does_not_train_channels_last(monkeypatch):
    network, moves = TracedViT(RECIPES["hybrid"].model), []
    monkeypatch.setattr(network, "to", lambda device, memory_format: moves.append(memory_format) or network)
    monkeypatch.setattr(torch, "autocast", lambda *_: None)  # it would ask the system about MPS
    OptimiserStep(network, RECIPES["hybrid"], Processes(torch.device("mps")), mixed=True)
    assert moves == [torch.contiguous_format]


def test_a_run_is_saved_where_load_looks_for_it_under_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    vitdemo.train(write_classes(tmp_path / "data"), "~/run", epochs=1, **TINY_RUN)
    assert vitdemo.load("~/run").labels == ("blue", "red")


def test_saves_survive_a_reader_as_on_windows(tmp_path, monkeypatch):
    """There, a file that is open can be neither replaced nor deleted."""
    tries = []

    def refused_at_first(action):
        def act(path, *arguments):
            tries.append(path)
            if tries.count(path) == 1 and path.exists():
                raise PermissionError(errno.EACCES, "Access is denied")
            return action(path, *arguments)

        return act

    for name in ("replace", "unlink", "read_bytes"):
        monkeypatch.setattr(Path, name, refused_at_first(getattr(Path, name)))
    vitdemo.train(write_classes(tmp_path / "data"), tmp_path / "run", epochs=3, **TINY_RUN)
    assert Run.open(tmp_path / "run").record.finished and vitdemo.load(tmp_path / "run").labels == ("blue", "red")


@pytest.mark.slow
def test_any_name_prints_on_a_windows_code_page_and_commands_no_terminal(tmp_path):
    (tmp_path / "猫\x1b[2J.jpg").write_bytes(DOG.read_bytes())
    options = {"cwd": ROOT, "env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "capture_output": True}
    done = subprocess.run([*VITDEMO, "explain", tmp_path, "--model", "vit-ti16", "--device", "cpu"], **options)
    assert rb"\u732b\x1b[2J.jpg: golden retriever" in done.stdout
    data = write_classes(tmp_path / "data", ["\x1b[2J"])
    refusal = subprocess.run([*VITDEMO, "train", data, "--out", tmp_path / "run"], **options).stderr
    assert rb"\x1b[2J" in refusal and b"\x1b" not in refusal


def test_control_characters_leave_an_svg_valid():
    named = vitdemo.load(model(), labels=["bell\x07 \x00\ufffe--> \ud800"] * 1000)
    named.title = "\x1b"
    explanation = vitdemo.explain(named, DOG, 56)
    assert "bell\\x07" in xml.dom.minidom.parseString(render(explanation, "svg", vitdemo.View("class"))).toxml()


@pytest.fixture
def full_disk(monkeypatch):
    """Call it to fill the disk once so many more files are written."""

    def fill(after=0):
        room = iter(range(after))

        def fsync(_):
            if next(room, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", fsync)

    return fill


def test_a_failed_export_leaves_the_old_file_and_no_other(tmp_path, full_disk):
    (tmp_path / "old.gif").write_text("old")
    full_disk()
    for name in ("old.gif", "new.gif"):
        with pytest.raises(InputError, match=f"Cannot write .*{name}: No space left"):
            vitdemo.explain(model(), DOG, 56).save(tmp_path / name)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("old.gif", "old")]


@pytest.mark.parametrize(("written", "left"), [(2, 0), (7, 5)])
def test_a_failed_save_leaves_the_last_good_one_and_nothing_else(tmp_path, full_disk, written, left):
    data = write_classes(tmp_path / "data")
    full_disk(after=written)
    with pytest.raises(InputError, match="No space left"):
        vitdemo.train(data, tmp_path / "run", epochs=3, **TINY_RUN)
    assert len(list(tmp_path.glob("run/*"))) == left
    assert vitdemo.load(tmp_path / "run").labels if left else not (tmp_path / "run").exists()
