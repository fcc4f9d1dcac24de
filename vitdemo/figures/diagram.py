"""The whole model in one picture, as stages. It follows the model's config, and holds this picture's real tokens."""

from typing import Any

import torch
from torch import Tensor

from vitdemo.explaining.anatomy import Anatomy
from vitdemo.figures.captions import surest_classes
from vitdemo.figures.parts import FigurePart, numbers
from vitdemo.model.config import ViTConfig

NUMBERS_SHOWN = 10  # of each token
READS = {
    "class": "the class token",
    "mean": "the average of the patches’ tokens",
    "flatten": "all tokens, laid end to end",
    "class_and_mean": "the class token and the average of the patches’ tokens",
    "attention": "a weighted average of the tokens",
}


def what_the_head_reads(config: ViTConfig) -> str:
    return "the class token and the distillation token" if config.distilled else READS[config.pool]


def prefix_names(config: ViTConfig) -> list[str]:
    """Of the tokens that stand before the patches."""
    named = (("[CLS]", config.class_token), ("[DIST]", config.distilled))
    return [name for name, is_there in named if is_there] + [f"Register {n + 1}" for n in range(config.registers)]


def diagram(inside: Anatomy, aspect: float) -> FigurePart:
    """Each stage names the step of the Inside tab that explains it."""
    config, (rows, cols) = inside.network.config, inside.grid
    stages = [_stage("picture", 1, "Patches", f"The photo is cut into {rows} × {cols} = {rows * cols} squares.")]
    embedding = "A CNN, and then a learned table, turn" if config.stem != "none" else "A learned table turns"
    embedded = inside.tokens[config.prefix :]
    stages.append(_tokens(2, "Tokens", f"{embedding} each into {config.width} numbers.", embedded, []))
    names = prefix_names(config)
    if names:
        title = "Class token" if config.class_token else "Registers"
        note = (
            "One more token joins, to gather from the others." if len(names) == 1 else f"{len(names)} more tokens join."
        )
        stages.append(_tokens(3, title, note, inside.tokens, names))
    if config.position != "none":
        stages.append(
            _tokens(4, "Positions", "Each gets numbers added that say where it stands.", inside.entering(0), names)
        )
    stages.append(_block(config))
    last = inside.trace.states[-1][0].float().cpu()
    stages.append(_tokens(8, f"After layer {config.depth}", "Each now knows of the whole picture.", last, names))
    return {"kind": "diagram", "aspect": aspect, "stages": [*stages, _answer(inside)], "grow": 1}


def _stage(kind: str, step: int, title: str, note: str, **more: Any) -> FigurePart:
    return {"kind": kind, "step": step, "title": title, "note": note, **more}


def _tokens(step: int, title: str, note: str, tokens: Tensor, names: list[str]) -> FigurePart:
    """Of the tokens in front, the first stands for all."""
    front = names[0] + (f" + {len(names) - 1}" if len(names) > 1 else "") if names else None
    cells = numbers("", tokens[:, :NUMBERS_SHOWN].contiguous())
    return _stage("tokens", step, title, note, cells=cells, front=front, first_patch=len(names))


def _block(config: ViTConfig) -> FigurePart:
    norm = {"step": 5, "title": "LayerNorm" if config.norm == "layer" else "BatchNorm"}
    attention = {"step": 6, "title": "Attention" if config.rotary == "none" else "Attention, rotary"}
    mlp = {"step": 7, "title": "MLP" if config.mlp == "plain" else "Gated MLP"}
    is_pre = config.norm_place == "pre"
    branches = [
        {"parts": [norm, part] if is_pre else [part], "after": [] if is_pre else [norm]} for part in (attention, mlp)
    ]
    note = "Attention lets tokens share. The MLP, a small network, works on each alone. Each one’s result is added."
    return _stage("block", 8, f"Layer, × {config.depth}", note, branches=branches)


def _answer(inside: Anatomy) -> FigurePart:
    model, config = inside.model, inside.network.config
    if not model.labels:
        return _stage("answer", 9, "No classes", "This model names no classes. The tokens are its answer.", classes=[])
    with torch.no_grad():
        classes = surest_classes(model, model.confidence(inside.trace.logits[0]), 3)
    does = "compares it with each phrase" if model.text else "scores each class"
    return _stage(
        "answer", 9, "Answer", f"The classifier reads {what_the_head_reads(config)}, and {does}.", classes=classes
    )
