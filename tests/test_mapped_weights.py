"""The server keeps its models' matrices in files, and gives back the memory of those that no pass reads."""

import gc
import sys
import weakref
from pathlib import Path

import psutil
import pytest
import torch

import vitdemo
from tests.helpers import DOG, model
from vitdemo.app.services.caches.model_cache import ModelCache
from vitdemo.model.mapped_weights import is_mapped
from vitdemo.model.packed_matrices import can_pack

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not can_pack(torch.device("cpu")), reason="Mapping needs Linux, and packing needs x86."
)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VITDEMO_DATA", str(tmp_path / "data"))
    return ModelCache(torch.device("cpu"), downloads=None, scheduler=None, on_drop=id)


def resident_files(folder):
    """Returns the resident bytes of each file in the folder that this process maps."""
    return [each.rss for each in psutil.Process().memory_maps() if Path(each.path).is_relative_to(folder)]


def answers(loaded):
    explanations = [vitdemo.explain(loaded, DOG, size) for size in (16, 56)]  # The second has an adapter.
    without_a_layer = explanations[1].edited(vitdemo.Edits(layers=(3,)))
    return torch.cat([each.logits for each in (*explanations, without_a_layer)] + [explanations[1].class_map()[0]])


def test_an_idle_model_gives_back_its_memory_and_then_answers_as_in_python(cache, tmp_path):
    model().save(tmp_path / "saved")
    first, expected = cache.load("vit-ti16"), answers(model("vit-ti16", "auto"))
    assert torch.equal(answers(first), expected)
    packed = weakref.ref(first.vit.blocks[0].mlp.fc1.packed())
    cache.load("vit-ti16")
    assert packed() is not None and sum(resident_files(tmp_path / "data")) > 0
    cache.load(str(tmp_path / "saved"))
    cache.drop(str(tmp_path / "saved"))
    gc.collect()
    assert packed() is None and resident_files(tmp_path / "data") == [0]
    assert torch.equal(answers(first), expected)


def test_no_file_that_has_a_name_holds_a_loaded_models_weights(cache, tmp_path):
    model().save(tmp_path / "saved")
    loaded = cache.load(str(tmp_path / "saved"))
    (tmp_path / "saved" / "weights.safetensors").write_bytes(b"")
    assert is_mapped(loaded.vit.head.weight) and not any(path.is_file() for path in (tmp_path / "data").iterdir())
    assert torch.equal(answers(loaded), answers(model("vit-ti16", "auto")))


def test_weights_stay_in_memory_if_the_folder_cannot_be_written(cache, tmp_path):
    (tmp_path / "data").touch()
    loaded = cache.load("vit-ti16")
    assert not any(map(is_mapped, loaded.network.parameters()))
    assert torch.equal(answers(loaded), answers(model("vit-ti16", "auto")))
