"""A GPU gives the CPU's answers. This file needs no browser, so `pytest --noconftest` runs it on a bare GPU machine."""

import pytest
import timm
import torch

import vitdemo

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
DOG = vitdemo.EXAMPLES / "dog.jpg"
ASKED = {
    "probabilities": lambda explanation: explanation.probabilities,
    "rollout": lambda explanation: explanation.rollout(),
    "a patch's classic rollout": lambda explanation: explanation.rollout(weighted=False, patch=3, discard=0.5),
    "fine rollout": lambda explanation: explanation.rollout(fine=True),
    "attention": lambda explanation: explanation.attention(1, 0),
    **{
        name: lambda explanation, name=name: explanation.class_map(207, name)
        for name in ("vitdemo", "chefer", "gradcam", "legrad")
    },
    "fine class map": lambda explanation: explanation.class_map(207, fine=True),
    "features": lambda explanation: explanation.features(),
    "colours": lambda explanation: explanation.colours(),
    "edited": lambda explanation: explanation.edited(vitdemo.Edits((3, 0), 1, (2,), False)).probabilities,
    "deletion": lambda explanation: torch.tensor(
        explanation.deletion_curves(
            torch.arange(explanation.grid[0] * explanation.grid[1]).view(explanation.grid).float()
        ).probabilities["most"]
    ),
    "distance": lambda explanation: explanation.anatomy.attention_distance,
    "lens": lambda explanation: explanation.anatomy.logit_lens,
    "arithmetic": lambda explanation: explanation.anatomy.attention_steps(1, 0, 3).gathered,
}
VARIANTS = (
    "vit_small_patch14_reg4_dinov2",
    "eva02_tiny_patch14_224",
    "vit_base_patch16_siglip_224",
    "vit_tiny_r_s16_p8_224",
)


def assert_same(source, patch_size, names):
    pair = [vitdemo.explain(vitdemo.load(source, "fp32", device=device), DOG, patch_size) for device in ("cpu", "cuda")]
    for name in names:
        expected, got = map(ASKED[name], pair)
        assert got.is_cpu and (got - expected).abs().max() <= 0.02 * expected.abs().max(), name
    return pair[1]


@pytest.mark.parametrize("patch_size", [14, 16, 32])
def test_real_weights(patch_size):
    assert_same("vit-ti16", patch_size, ASKED)


@pytest.mark.parametrize("architecture", VARIANTS)
def test_variants(architecture):
    torch.manual_seed(0)
    source = timm.create_model(architecture, num_classes=300, depth=3).eval()
    torch.nn.init.normal_(source.head.weight, std=0.05)
    assert_same(source, None, ["probabilities", "rollout", "vitdemo", "legrad", "features", "lens", "arithmetic"])


def test_figures(tmp_path):
    explanation = vitdemo.explain(vitdemo.load("vit-ti16", device="cuda"), DOG)
    for kind in ("rollout", "class", "features"):
        for suffix in ("png", "html"):
            explanation.save(file := tmp_path / f"{kind}.{suffix}", vitdemo.View(kind))
            assert file.stat().st_size > 10_000
    for name in ("architecture", "patches", "positions", "filters", "heads", "distance", "lens"):
        assert explanation.anatomy.figure(name).axes


@pytest.mark.parametrize("recipe", ["vit", "hybrid", "cnn"])
def test_training(recipe, tmp_path):
    run = vitdemo.train("shapes", tmp_path / "run", recipe, epochs=5, device="cuda")
    scores = [vitdemo.evaluate(vitdemo.load(run.path, device=device), "shapes").accuracy for device in ("cpu", "cuda")]
    assert scores[0] > 0.4 and abs(scores[0] - scores[1]) < 0.02


def test_a_data_set_of_gpu_tensors():
    pixels, labels = torch.rand(4, 3, 224, 224), torch.arange(4)
    on_gpu = vitdemo.load("vit-ti16", device="cuda")
    reviews = [
        vitdemo.evaluate(on_gpu, torch.utils.data.TensorDataset(pixels.to(device), labels.to(device)))
        for device in ("cpu", "cuda")
    ]
    assert reviews[0].to_dict() == reviews[1].to_dict()


@pytest.mark.parametrize("method", ["head", "full"])
def test_fine_tuning(method, tmp_path):
    data = {"dogs": ["dog", "spaniels", "cat-and-goldfish"], "things": ["car", "shuttle", "balloon"]}
    files = {name: [vitdemo.EXAMPLES / f"{each}.jpg" for each in examples] for name, examples in data.items()}
    budget = {"epochs": 2} if method == "full" else {}
    run = vitdemo.finetune(files, tmp_path / "run", "vit-ti16", method, device="cuda", **budget)
    assert vitdemo.explain(vitdemo.load(run.path, device="cuda"), DOG).top(1)[0].label == "dogs"
