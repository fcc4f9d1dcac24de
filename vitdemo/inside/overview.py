"""Step 0: a diagram of the whole model, which follows its config and shows this picture's real tokens."""

import torch
from torch import Tensor

from vitdemo.explaining.anatomy import Anatomy
from vitdemo.explaining.explanation import Explanation
from vitdemo.figures.class_rows import surest_classes
from vitdemo.figures.part_types import (
    AnswerStage,
    BlockStage,
    DiagramPart,
    DiagramStage,
    PatchesStage,
    ResidualBranch,
    StepLink,
    TokensStage,
)
from vitdemo.figures.parts import numbers
from vitdemo.figures.payload import shown_aspect
from vitdemo.inside.step import Focus, Step, forward_source, pooled_name, prefix_names
from vitdemo.inside.wording import Wording
from vitdemo.model.config import ViTConfig

NUMBERS_PER_TOKEN = 10


def whole_model(explanation: Explanation, focus: Focus) -> Step:
    text = Wording("whole_model", entries=NUMBERS_PER_TOKEN)
    return Step(
        title=text("title"),
        sentences=[text("idea"), text("how_to_read")],
        figure=diagram(explanation.anatomy, shown_aspect(explanation)),
        source=[forward_source(explanation.model.vit.config)],
    )


def diagram(anatomy: Anatomy, aspect: float) -> DiagramPart:
    """Returns the model's stages from the patches to the answer. Each links to the step that explains it."""
    config, (rows, cols) = anatomy.network.config, anatomy.grid
    sizes = {"width": config.width, "depth": config.depth, "prefix": config.prefix}
    text = Wording("diagram", rows=rows, cols=cols, patches=rows * cols, pooled=pooled_name(config), **sizes)
    prefix = prefix_names(config)

    embedding_note = text("tokens.note.plain" if config.stem == "none" else "tokens.note.hybrid")
    stages: list[DiagramStage] = [
        PatchesStage(kind="patches", step=1, title=text("patches.title"), note=text("patches.note")),
        _tokens_stage(2, text("tokens.title"), embedding_note, anatomy.tokens[config.prefix :], []),
    ]
    if prefix:
        title = text("prefix.title.class_token" if config.class_token else "prefix.title.registers")
        note = text("prefix.note.one" if len(prefix) == 1 else "prefix.note.several")
        stages.append(_tokens_stage(3, title, note, anatomy.tokens, prefix))
    if config.position != "none":
        stages.append(_tokens_stage(4, text("positions.title"), text("positions.note"), anatomy.entering(0), prefix))
    last_tokens = anatomy.trace.states[-1][0].float().cpu()
    stages += [
        _block_stage(config, text),
        _tokens_stage(8, text("last_tokens.title"), text("last_tokens.note"), last_tokens, prefix),
        _answer_stage(anatomy, text),
    ]
    return DiagramPart(kind="diagram", title="", grow=1, aspect=aspect, stages=stages)


def _tokens_stage(step: int, title: str, note: str, tokens: Tensor, prefix: list[str]) -> TokensStage:
    """Returns a stage that shows these tokens. `prefix` names the rows of `tokens` that stand before the patches."""
    label = Wording("diagram")("prefix.label") if len(prefix) > 1 else next(iter(prefix), None)
    return TokensStage(
        kind="tokens",
        step=step,
        title=title,
        note=note,
        tokens=numbers("", tokens[:, :NUMBERS_PER_TOKEN]),
        prefix_label=label,
        first_patch=len(prefix),
    )


def _block_stage(config: ViTConfig, text: Wording) -> BlockStage:
    norm = StepLink(step=5, title=text(f"norm.{config.norm}"))
    attention = StepLink(step=6, title=text("attention.plain" if config.rotary == "none" else "attention.rotary"))
    mlp = StepLink(step=7, title=text("mlp.plain" if config.mlp == "plain" else "mlp.gated"))
    before, after = ([norm], []) if config.norm_place == "pre" else ([], [norm])
    branches = [ResidualBranch(parts=[*before, part], after=after) for part in (attention, mlp)]
    note = text("block.note", norm=norm["title"])
    return BlockStage(kind="block", step=8, title=text("block.title"), note=note, branches=branches)


def _answer_stage(anatomy: Anatomy, text: Wording) -> AnswerStage:
    model = anatomy.model
    if not model.capabilities.classes:
        title, note, classes = text("no_classes.title"), text("no_classes.note"), []
    else:
        answers = "values" if model.task.gives_values else "phrases" if model.capabilities.typed_classes else "classes"
        title, note = text("answer.title"), text(f"answer.note.{answers}")
        with torch.no_grad():
            classes = surest_classes(model, model.confidence(anatomy.trace.logits[0]), 3)
    return AnswerStage(kind="answer", step=9, title=title, note=note, classes=classes)
