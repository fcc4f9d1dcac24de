"""The public HTTP API. Each endpoint is a queued Gradio event, and its docstring describes it as an MCP tool."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import gradio as gr
import torch

from vitdemo.app import limits
from vitdemo.app.backend import Backend
from vitdemo.app.gradio_internals import file_input, json_output, raw_input, refuse_urls
from vitdemo.app.protocol.parsing import Bounded, check_json_size, parse
from vitdemo.app.protocol.requests import PHRASES_PER_PASS, BoundedEdits, ModelSetup, Phrase, Phrases, SearchWords
from vitdemo.app.services.job import Job
from vitdemo.app.services.scheduling.scheduler import Priority
from vitdemo.app.services.services import Services
from vitdemo.app.tabs.heads import is_too_large_for_exact_effects
from vitdemo.errors import InputError, check_choice
from vitdemo.explaining.explain import explain
from vitdemo.explaining.explanation import Explanation, effects_record, pass_of, summary_of
from vitdemo.explaining.kinds import KINDS
from vitdemo.explaining.registry import map_kind
from vitdemo.explaining.view import View
from vitdemo.figures import FORMATS
from vitdemo.model.class_search import find_classes
from vitdemo.model.loaded import Model
from vitdemo.model.text_tower import as_phrases
from vitdemo.pictures import open_picture
from vitdemo.pictures.edits import Edits

T = TypeVar("T")

_VIEW_OPTIONS = tuple(name for name in asdict(View()) if name not in ("kind", "target"))
_EDIT_OPTIONS = tuple(asdict(Edits()))
_OTHER_OPTIONS = ("adapted", "classes", "template")
_PICTURE_PARAMETERS = """
    Parameters:
        image: The picture to explain, as an uploaded file.
        model: The name of a model, from list_models.
        patch_size: The side of a patch in pixels. Leave it out for the size that the model was trained at.
"""
_MAP_PARAMETERS = f"""{_PICTURE_PARAMETERS}\
        kind: Which map: {", ".join(KINDS)}. By default rollout, or the one that a target or the options imply.
        target: For a class map, the name or index of the class. By default the most probable one.
        options: A JSON object with any of layer, head and patch (each counted from 0), fusion, discard, fine, \
against (another class), sinks, look, opacity and grid_lines; adapted (false for the bare weights); and of the edits \
{", ".join(_EDIT_OPTIONS)}. To switch parts of the model off, heads and neurons are lists of [layer, index], \
and layers is a list. For a model that reads text: classes (a list of phrases) and template.
"""
_EFFECT_PARAMETERS = f"""{_PICTURE_PARAMETERS}\
        target: The name or index of the class. By default the most probable one.
        exact: False gives an estimate from one pass. True switches each head off in turn, which takes longer.
        options: A JSON object with any of the edits of compute_map, and with adapted, classes and template.
"""


class _Arguments(Bounded):
    """Bounds the plain arguments of all endpoints, since Gradio accepts a text of any length and any number."""

    model: str | None = None
    patch_size: int | None = None
    kind: str | None = None
    target: int | str | None = None
    file_format: str | None = None
    words: SearchWords | None = None


class _Options(Bounded):
    """The `options` of a call, sorted into those of the view, those of the edits and the rest."""

    view: View = View()
    edits: BoundedEdits = Edits()
    adapted: bool = True
    classes: Phrases | None = None
    template: Phrase | None = None


def add_endpoints(backend: Backend) -> None:
    async def explain_picture(
        image: str, model: str, patch_size: int | None = None, request: gr.Request | None = None
    ) -> dict[str, Any]:
        """Classify a picture with a Vision Transformer. Returns its five most probable classes, or a regressor's
        values, and the attention rollout of every layer as [layers][rows][cols]."""
        with _serving(backend, request, image, model=model, patch_size=patch_size) as services:
            job = await _loaded_job(services, model, patch_size)
            record = await _run(job, image, _Options(), Explanation.to_dict)
        return {"file": Path(image).name, **record, "model": model}

    async def compute_map(
        image: str,
        model: str,
        patch_size: int | None = None,
        kind: str | None = None,
        target: int | str | None = None,
        options: Any = None,
        request: gr.Request | None = None,
    ) -> dict[str, Any]:
        """Compute a heat map of a picture as numbers: where the model's attention went, or the evidence for one
        class. Returns the five most probable classes, and the map as [rows][cols] over the patch grid."""
        arguments = {"model": model, "patch_size": patch_size, "kind": kind, "target": target}
        with _serving(backend, request, image, **arguments) as services:
            job = await _loaded_job(services, model, patch_size)
            asked = _read_options(job.models[0], kind, target, options)

            def describe(explanation: Explanation) -> dict[str, Any]:
                heat_map = asked.view.record(explanation)
                return summary_of(explanation) | {"model": model, "adapted": explanation.adapted, "map": heat_map}

            return await _run(job, image, asked, describe, asked.view.declaration.passes)

    async def draw_map(
        image: str,
        model: str,
        patch_size: int | None = None,
        kind: str | None = None,
        target: int | str | None = None,
        options: Any = None,
        file_format: str = "png",
        request: gr.Request | None = None,
    ) -> str:
        """Draw a heat map over a picture, with the predicted classes beside it. Returns the figure as a file."""
        from vitdemo.figures.export import render  # matplotlib is slow to import.

        arguments = {"model": model, "patch_size": patch_size, "kind": kind, "target": target}
        with _serving(backend, request, image, **arguments, file_format=file_format) as services:
            check_choice("export format", file_format, FORMATS)
            job = await _loaded_job(services, model, patch_size)
            asked = _read_options(job.models[0], kind, target, options)

            def draw(explanation: Explanation) -> str:
                return str(services.api_files.add_result(render(explanation, file_format, asked.view), file_format))

            return await _run(job, image, asked, draw, passes=100)

    async def test_map(
        image: str,
        model: str,
        patch_size: int | None = None,
        kind: str | None = None,
        target: int | str | None = None,
        options: Any = None,
        request: gr.Request | None = None,
    ) -> dict[str, Any]:
        """Test whether a heat map is right, by erasing patches in its order. Returns the class's probability, or a
        regressor's value, as the most important, the least important and random patches go, and the gap between the
        first two: 0 is chance."""
        arguments = {"model": model, "patch_size": patch_size, "kind": kind, "target": target}
        with _serving(backend, request, image, **arguments) as services:
            job = await _loaded_job(services, model, patch_size)
            asked = _read_options(job.models[0], kind, target, options)

            def test(explanation: Explanation) -> dict[str, Any]:
                *_, curves = asked.view.deletion_steps(explanation)
                return {"class": asked.view.tested_class(explanation)._asdict(), **curves.to_dict()}

            return await _run(job, image, asked, test, passes=30)

    async def head_effects(
        image: str,
        model: str,
        patch_size: int | None = None,
        target: int | str | None = None,
        exact: bool = False,
        options: Any = None,
        request: gr.Request | None = None,
    ) -> dict[str, Any]:
        """Find the attention heads that an answer relies on. Returns the five most probable classes, and what one
        class's log-odds lose without each head, as [layers][heads]."""
        with _serving(backend, request, image, model=model, patch_size=patch_size, target=target) as services:
            job, chosen = await _loaded_job(services, model, patch_size), None if target == "" else target
            job.models[0].require("switches")
            asked = _read_options(job.models[0], None, None, options, takes_view=False)

            exact_rows: list[torch.Tensor] = []

            def steps(explanation: Explanation) -> Iterator[object]:
                if is_too_large_for_exact_effects(explanation):
                    raise InputError(
                        "Exact effects would take this server too long for this model and patch size. "
                        "Ask for the estimate, or choose a larger patch size."
                    )
                ablation = pass_of(explanation).ablation(chosen)
                for layer in ablation.layers:
                    exact_rows.append(ablation.of_heads(layer))
                    yield layer

            def describe(explanation: Explanation) -> dict[str, Any]:
                effects = torch.stack(exact_rows) if exact else explanation.head_effects(chosen)
                record = effects_record(explanation, chosen, effects, bool(exact))
                return summary_of(explanation) | {"model": model, "head_effects": record}

            return await _run(job, image, asked, describe, passes=3, slow_steps=steps if exact else None)

    async def search_classes(words: str, model: str, request: gr.Request | None = None) -> list[dict[str, Any]]:
        """Find the classes of a model that fit some words, such as "dog". Returns the index and name of each.

        Parameters:
            words: A name, a part of one, or a kind of thing.
            model: The name of a model, from list_models.
        """
        with _serving(backend, request, model=model, words=words) as services:
            labels = (await _loaded_job(services, model)).models[0].labels
        return [{"index": index, "label": labels[index]} for index in find_classes(labels, words or "")]

    async def list_models() -> dict[str, Any]:
        """List the models on offer, with their patch sizes, layers and heads, and the kinds of map."""
        kinds = {name: map_kind(name).description for name in KINDS}
        return {"models": backend.served_models.listings(), "default": backend.served_models.default, "kinds": kinds}

    image = file_input("image")  # gr.Image would open the file first, and fail without a message.
    model = gr.Textbox(backend.served_models.default, label="model", visible=False)
    picture_inputs = [image, model, gr.Number(label="patch_size", precision=0, visible=False)]
    kind, words = (gr.Textbox(label=name, visible=False) for name in ("kind", "words"))
    options = raw_input("options")  # It takes an object, or the JSON text of one.
    file_format = gr.Textbox("png", label="format", visible=False)
    target = raw_input("target")  # An index must stay a number, since a class may be named "2".
    map_inputs = [*picture_inputs, kind, target, options]
    exact = gr.Checkbox(label="exact", visible=False)
    refuse_urls([*map_inputs, file_format, words, exact])
    numbers = json_output()

    _publish("explain", explain_picture, picture_inputs, numbers, _PICTURE_PARAMETERS)
    _publish("compute_map", compute_map, map_inputs, numbers, _MAP_PARAMETERS)
    format_parameter = f"        file_format: One of {', '.join(FORMATS)}.\n"
    _publish(
        "draw_map", draw_map, [*map_inputs, file_format], gr.File(visible=False), _MAP_PARAMETERS + format_parameter
    )
    _publish("test_map", test_map, map_inputs, numbers, _MAP_PARAMETERS)
    _publish("head_effects", head_effects, [*picture_inputs, target, exact, options], numbers, _EFFECT_PARAMETERS)
    _publish("search_classes", search_classes, [words, model], numbers)
    _publish("list_models", list_models, [], numbers)


def _publish(name: str, handler: Callable[..., Any], inputs: list[Any], output: Any, parameters: str = "") -> None:
    handler.__doc__ = f"{handler.__doc__}\n{parameters}"
    gr.on([], handler, inputs, output, api_name=name, concurrency_limit=None)


@contextmanager
def _serving(
    backend: Backend, request: gr.Request | None, upload: str | None = None, **arguments: Any
) -> Iterator[Services]:
    """Checks a call's arguments. A refusal becomes a `gr.Error`, since Gradio passes on no other error's message."""
    try:
        services = backend.attach(request.app) if request else backend.start()
        if upload and request and backend.is_all_of(request.app):
            services.api_files.adopt(Path(upload))
        parse(_Arguments, json.dumps(arguments))
        yield services
    except InputError as error:
        raise gr.Error(str(error), print_exception=False) from error


async def _loaded_job(services: Services, model: str, patch_size: int | None = None) -> Job:
    """Returns a job whose model is loaded. The API has no way to show progress, and no access to visitors' runs."""
    check_choice("model", model, tuple(services.served_models.by_name))
    job = Job(services, {"model": ModelSetup(model=model, patch_size=patch_size)})
    async for _ in job.load_models():
        pass
    return job


async def _run(
    job: Job,
    image: str | None,
    asked: _Options,
    use: Callable[[Explanation], T],
    passes: int = 1,
    slow_steps: Callable[[Explanation], Iterator[object]] | None = None,
) -> T:
    """Explains the picture and returns what `use` makes of that. Both run in the job's work queue.

    Between them, `slow_steps` or the passes of a fine map run one at a time, and give way to all other work.
    """
    if not image:
        raise InputError("Send a picture.")
    [model], scheduler = job.models, job.services.scheduler
    model.check(size := job.setups["model"].patch_size or model.patch_size, "whole")
    picture = await scheduler.decoding.run(partial(open_picture, image))
    queue = job.queue(max(passes, len(asked.classes or ()) // PHRASES_PER_PASS))

    def explained() -> Explanation:
        options: Any = {name: getattr(asked, name) for name in _OTHER_OPTIONS}
        return explain(model, picture, size, edits=asked.edits, **options)

    steps = asked.view.fine_steps if asked.view.fine else slow_steps
    if not steps:
        return await queue.run(lambda: use(explained()))
    explanation = await queue.run(explained)
    async for _ in scheduler.queue_for(Priority.PATIENT).stream(steps(explanation)):
        pass  # The steps keep their own result, as an explanation keeps its fine map.
    return await queue.run(partial(use, explanation))


def _read_options(
    model: Model, kind: str | None, target: int | str | None, options: Any, takes_view: bool = True
) -> _Options:
    """Checks the flat object of options that a call gives, either as such or as its JSON text."""
    text = (options or "{}") if isinstance(options, str) else json.dumps(options or {})
    check_json_size(text, limits.REQUEST_VALUES)
    try:
        given = dict(json.loads(text).items())
    except (ValueError, AttributeError, RecursionError) as error:
        raise InputError('The options must be a JSON object, such as {"layer": 3}.') from error
    for name in given:
        check_choice("option", name[:80], (*(_VIEW_OPTIONS if takes_view else ()), *_EDIT_OPTIONS, *_OTHER_OPTIONS))
    if isinstance(given.get("classes"), str):
        given["classes"] = as_phrases(given["classes"])
    view, edits, others = (
        {name: given[name] for name in names if name in given}
        for names in (_VIEW_OPTIONS, _EDIT_OPTIONS, _OTHER_OPTIONS)
    )
    sorted_options = {"view": {**view, "kind": kind or ""}, "edits": edits, **others}
    typed = parse(_Options, json.dumps(sorted_options), most_values=2 * limits.REQUEST_VALUES)
    view_options = {name: getattr(typed.view, name) for name in view}
    typed.view = View.from_options(model, kind or None, target=None if target == "" else target, **view_options)
    return typed
