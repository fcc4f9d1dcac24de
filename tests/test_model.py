"""Our ViT against timm, which is the oracle."""

import ast
import copy
import inspect
import sys
import weakref
from dataclasses import replace

import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from timm.layers import resample_patch_embed
from torch.utils.flop_counter import FlopCounterMode

import vitdemo
from benchmarks.baseline import HookedViT
from tests.helpers import DOG, PAIR, close, model
from vitdemo.loading.catalogue import CATALOGUE
from vitdemo.loading.load import load_plain
from vitdemo.model import hardware
from vitdemo.model.config import ViTConfig
from vitdemo.model.families import build
from vitdemo.model.flexible_patches import resample_kernel
from vitdemo.model.packed_matrices import can_pack
from vitdemo.model.positions import fit_positions
from vitdemo.model.traced_vit import TracedViT
from vitdemo.model.vit import ViT, ViTSizes, cut_into_patches
from vitdemo.pictures.framing import to_patches, whole_grid

packed = pytest.mark.skipif(not can_pack(torch.device("cpu")), reason="oneDNN packing is for x86")


@pytest.mark.parametrize("name", ["vit-ti16", "vit-s16", "hybrid-ti"])
def test_real_weights_match_timm(name):
    probabilities, maps = HookedViT(name).explain_file(PAIR)
    explanation = vitdemo.explain(model(name), PAIR, frame="crop")
    close(explanation.probabilities, probabilities, 1e-4)
    close(explanation.rollout(weighted=False), maps)


@pytest.mark.parametrize("name", [name for name, entry in CATALOGUE.items() if entry.is_timms])
def test_catalogue_states_what_timm_has(name):
    entry = CATALOGUE[name]
    with torch.device("meta"):
        theirs = timm.create_model(entry.weights)
    ours = build(entry.config, theirs.state_dict()) if isinstance(entry.config, ViTConfig) else theirs  # strictly
    assert sum(weight.numel() for weight in ours.parameters()) / 1e6 == pytest.approx(entry.parameters, abs=0.06)
    data, own = timm.data.resolve_model_data_config(theirs), entry.preprocessing
    assert (own.mean, own.std, own.crop_fraction, own.interpolation) == (
        data["mean"],
        data["std"],
        data["crop_pct"],
        data["interpolation"],
    )
    if isinstance(entry.config, ViTConfig):
        assert (entry.config.heads, entry.config.norm_eps) == (
            theirs.blocks[0].attn.num_heads,
            theirs.norm.eps,
        )


@pytest.mark.slow
def test_the_large_hybrid_matches_timm_on_random_weights():
    theirs, pixels = timm.create_model(CATALOGUE["hybrid-s"].weights).eval(), torch.randn(1, 3, 224, 224)
    close(build(CATALOGUE["hybrid-s"].config, theirs.state_dict()).eval()(pixels).logits, theirs(pixels), 1e-4)


@pytest.mark.parametrize(("name", "sizes"), [("vit-ti16", ViTSizes(width=192, heads=3)), ("vit-s16", ViTSizes())])
def test_a_loaded_model_agrees_with_the_plain_file_in_every_layer(name, sizes):
    plain, pixels = (
        ViT(sizes),
        torch.stack([vitdemo.explain(model(name), each, frame="crop").pixels for each in (DOG, PAIR)]),
    )
    plain.load_state_dict(model(name).network.state_dict())
    trace = model(name).trace(pixels, (14, 14), keep="everything")
    with torch.no_grad():
        close(plain(pixels), model(name).logits(pixels, (14, 14)), 1e-4)
        close(plain.embed(pixels), trace.states[0], 1e-4)
        for block, layer, before, after in zip(
            plain.blocks, trace.layers, trace.states, trace.states[1:], strict=False
        ):
            queries, keys, _ = block.attn.project_qkv(block.norm1(before))
            close(block.attn.mix_values(queries, keys, torch.eye(197)), layer.attention, 1e-4)
            close(block(before), after, 1e-3)


def test_a_traced_vit_gets_the_gradients_of_the_plain_file():
    config = ViTConfig(image_size=32, patch_size=8, width=16, depth=2, heads=2, classes=3)
    traced, plain, pixels = TracedViT(config), ViT(config), torch.randn(2, 3, 32, 32)
    plain.load_state_dict(traced.state_dict())
    for logits in (traced(pixels).logits, plain(pixels)):
        logits.square().sum().backward()
    close(*({name: weight.grad for name, weight in each.named_parameters()} for each in (traced, plain)), 1e-4)


def test_the_plain_file_needs_only_torch_and_takes_timms_weights():
    nodes = list(ast.walk(ast.parse(inspect.getsource(inspect.getmodule(ViT)))))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"torch"}
    theirs, plain = timm.create_model("vit_small_patch16_224", pretrained=True).eval(), ViT(ViTSizes())
    plain.load_state_dict(theirs.state_dict())
    pixels = torch.rand(1, 3, 224, 224) * 2 - 1
    close(plain(pixels), theirs(pixels), 1e-4)


def test_parameters_keep_the_order_by_which_saved_optimisers_number_them():
    def order(**choices):
        names = (
            name.removeprefix("blocks.0.") for name, _ in TracedViT(ViTConfig(depth=1, **choices)).named_parameters()
        )
        return " ".join(dict.fromkeys(name.partition(".")[0] for name in names))

    assert order() == "cls_token pos_embed patch_embed norm1 attn norm2 mlp norm head"
    assert order(position="linear") == "cls_token patch_embed pos_line norm1 attn norm2 mlp norm head"
    assert order(distilled=True, registers=2, input_norm=True, layer_scale=True, norm_after_pool=True) == (
        "cls_token dist_token reg_token pos_embed patch_embed norm_pre "
        "norm1 attn norm2 mlp ls1 ls2 fc_norm head head_dist"
    )


def test_weights_are_never_loaded_loosely():
    config = CATALOGUE["vit-ti16"].config
    weights = TracedViT(config).state_dict()
    del weights["blocks.3.mlp.fc1.bias"]
    with pytest.raises(RuntimeError, match="Missing"):
        build(config, weights)


@pytest.mark.skipif(not hardware.cpu_has_bf16(), reason="needs a CPU with bf16")
def test_bf16_is_close_to_fp32():
    exact, quick = (vitdemo.explain(model("vit-s16", precision), PAIR) for precision in ("fp32", "bf16"))
    assert not torch.equal(quick.probabilities, exact.probabilities)
    close(quick.probabilities, exact.probabilities, 0.03)
    assert torch.corrcoef(torch.stack([quick.rollout().flatten(), exact.rollout().flatten()]))[0, 1] > 0.995


def test_a_loaded_model_is_whole_and_can_be_copied_and_trained():
    loaded, plain = vitdemo.load("vit-ti16", device="cpu"), load_plain("vit-ti16")
    close(loaded.network.state_dict(), plain.network.state_dict(), 0)
    pixels, twin = torch.randn(1, 3, 224, 224), copy.deepcopy(loaded.network)
    close(twin(pixels).logits, loaded.network(pixels).logits, 0)
    for network in (twin, plain.network):
        network.requires_grad_()(pixels).logits[0, 0].backward()
    close(*([weight.grad for weight in network.parameters()] for network in (twin, plain.network)), 1e-4)


def test_torch_func_gives_each_pictures_gradient_through_a_loaded_model():
    network, pixels = vitdemo.load("vit-ti16", "fp32", device="cpu").network, torch.randn(2, 3, 224, 224)

    def score(pictures):
        return network(pictures, (7, 7)).logits[:, 0].sum()

    gradients = torch.vmap(torch.func.grad(score))(pixels[:, None])[:, 0]
    close(gradients, torch.autograd.functional.jacobian(score, pixels), 1e-4)


CHANGES = {
    "in place": lambda weight: weight.mul_(-1),
    "through data": lambda weight: weight.data.mul_(-1),
    "new data": lambda weight: setattr(weight, "data", -weight.data),
    "through NumPy": lambda weight: weight.detach().numpy().__imul__(-1),
}


@pytest.mark.parametrize("how", CHANGES)
def test_changed_weights_give_a_new_answer(how):
    quick, plain = vitdemo.load("vit-ti16", "fp32", device="cpu"), load_plain("vit-ti16")
    plain.network.eval().requires_grad_(False)
    for name in (
        "pos_embed",
        "pos_embed",
        "patch_embed.proj.weight",
        "blocks.3.attn.proj.weight",
        "blocks.5.mlp.fc1.bias",
    ):
        before = vitdemo.explain(quick, DOG, 32, adapted=False)
        for each in (quick, plain):
            CHANGES[how](each.network.get_parameter(name))
        after, expected = (vitdemo.explain(each, DOG, 32, adapted=False) for each in (quick, plain))
        assert not torch.equal(after.probabilities, before.probabilities)
        close(after.probabilities, expected.probabilities, 1e-4)
        close(after.rollout(), expected.rollout())
        close(after.class_map(0), expected.class_map(0), 1e-2)


@packed
def test_weights_are_packed_once_and_hooks_see_every_part(monkeypatch):
    loaded, outputs = vitdemo.load("vit-ti16", device="cpu"), []
    vitdemo.explain(loaded, DOG, 32).class_map()
    monkeypatch.setattr("vitdemo.model.weight_cache.Snapshot.__init__", pytest.fail)
    equal = torch.equal  # only vectors may be compared number by number
    monkeypatch.setattr(torch, "equal", lambda first, second: first.ndim == 1 and equal(first, second))
    loaded.vit.blocks[0].mlp.fc1.register_forward_hook(lambda _, __, output: outputs.append(output))
    vitdemo.explain(loaded, DOG, 32).class_map()
    assert outputs[0].min() < -1  # before the GELU


@pytest.mark.parametrize("size", [8, 14, 28, 32, 56])
def test_the_model_really_gets_patches_of_that_size(size):
    explanation, own = vitdemo.explain(model(), DOG, size), vitdemo.explain(model(), DOG)
    assert explanation.grid == (224 // size,) * 2
    assert not torch.allclose(explanation.probabilities, own.probabilities, atol=1e-4)
    kernel = model().vit.patch_embed.proj.weight
    if size > 16:
        close(resample_kernel(kernel, size), resample_patch_embed(kernel, [size, size]), 1e-4)
    assert explanation.anatomy.patches.shape[-1] == max(size, 16)
    moved = explanation.edited(vitdemo.Edits(shift=(size, 0))).anatomy.patches  # by one patch, however it is enlarged
    assert torch.equal(moved[1], explanation.anatomy.patches[0])


@pytest.mark.parametrize("size", [8, 14])
def test_small_patches_do_not_turn_the_dog_into_a_mesh(size):
    assert vitdemo.explain(model("vit-s16", "auto"), DOG, size).prediction().label == "golden retriever"


def test_each_axis_of_the_position_table_has_its_own_rule():
    table = torch.cartesian_prod(torch.arange(14.0), torch.arange(14.0))
    rows, cols = fit_positions(table, (14, 14), (4, 28)).view(4, 28, 2).unbind(-1)
    close(rows[:, 0], torch.tensor([5.0, 6, 7, 8]))
    assert cols[0, 0] < 0.5 and cols[0, -1] > 12.5


def test_sizes_that_a_model_cannot_run_are_refused_with_those_it_can():
    with pytest.raises(vitdemo.InputError, match="8, 16, 28, 32, 56"):
        vitdemo.explain(model("hybrid-ti"), DOG, 14)
    with pytest.raises(vitdemo.InputError, match="vit-s16"):
        vitdemo.load("vit-s17")


@given(st.integers(1, 30_000), st.integers(1, 30_000), st.sampled_from([4, 7, 14, 28]))
def test_any_picture_gets_about_the_square_count_of_patches(width, height, side):
    rows, cols = whole_grid(width, height, side)
    assert 0.6 <= rows * cols / side**2 <= 1.5
    assert (cols >= rows) if width >= height else (rows >= cols)


@given(st.integers(1, 5), st.integers(1, 5), st.integers(1, 4))
def test_patches_are_in_reading_order(rows, cols, size):
    pixels = torch.arange(rows * cols).view(1, rows, cols).repeat_interleave(size, 1).repeat_interleave(size, 2)
    patches = to_patches(pixels, (rows, cols))
    assert patches.amin(dim=(1, 2, 3)).tolist() == patches.amax(dim=(1, 2, 3)).tolist() == list(range(rows * cols))
    colours = torch.randn(2, 3, rows * size, cols * size)
    assert torch.equal(cut_into_patches(colours, size), to_patches(colours, (rows, cols)).flatten(2))


@pytest.mark.parametrize("size", [(1, 1), (4000, 40), (3, 9000)])
@pytest.mark.parametrize("frame", ["whole", "crop"])
def test_extreme_shapes(size, frame):
    explanation = vitdemo.explain(model(), Image.new("RGB", size, "teal"), frame=frame)
    assert explanation.rollout().shape == (12, *explanation.grid)
    assert float(explanation.probabilities.sum()) == pytest.approx(1, abs=1e-4)


def test_the_picture_shown_is_the_one_that_the_model_got():
    for frame in ("whole", "crop"):
        explanation = vitdemo.explain(model(), PAIR, frame=frame)
        again = model().preprocessing.normalise(
            vitdemo.pictures.framing.to_tensor(explanation.image.resize(explanation.pixels.shape[:0:-1]))
        )
        assert (again - explanation.pixels).abs().mean() < 0.01


@pytest.mark.parametrize("name", ["vit-ti16", "hybrid-ti"])
def test_gigaflops_are_what_torch_counts(name):
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        TracedViT(config := replace(CATALOGUE[name].config, pool="mean"))(
            torch.zeros(1, 3, 224, 224)
        )  # no token is skipped
    assert model(name).gigaflops((config.side,) * 2, config.patch_size) == pytest.approx(
        counter.get_total_flops() / 1e9, rel=0.03
    )


def test_threads_follow_the_quota(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware.os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.delenv("CPU_CORES", raising=False)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert hardware.usable_cores(tmp_path) == 16
    (tmp_path / "cpu.max").write_text("400000 100000\n")
    assert hardware.usable_cores(tmp_path) == 4
    monkeypatch.setenv("CPU_CORES", "2")
    assert hardware.usable_cores(tmp_path) == 2


def test_memory_follows_the_limit_of_a_container(tmp_path):
    machine = hardware.usable_memory(tmp_path)
    (tmp_path / "memory.max").write_text("max\n")
    assert hardware.usable_memory(tmp_path) == machine > 10**9
    (tmp_path / "memory.max").write_text("1000000000\n")
    assert hardware.usable_memory(tmp_path) == 10**9


def test_a_model_is_freed_as_soon_as_it_is_let_go():
    explanation = vitdemo.explain(vitdemo.load("vit-ti16"), DOG, 56)
    explanation.anatomy.filters()
    network = weakref.ref(explanation.model.network)
    del explanation
    assert network() is None
