"""What the page shows, and whether that is the library's answer for the page's scene."""

import base64
import re
from dataclasses import replace
from functools import cache
from urllib.parse import parse_qsl, unquote

import numpy as np
import torch
import torch.nn.functional as F

import vitdemo
from vitdemo.app.services.storage.picture_store import EXAMPLES_FOLDER
from vitdemo.app.tabs.inside import StepRequest, inside
from vitdemo.explaining.comparison import with_edits_of
from vitdemo.explaining.registry import map_kind
from vitdemo.figures import captions
from vitdemo.figures.class_rows import class_rows
from vitdemo.figures.overlay import fitted_picture, overlay
from vitdemo.figures.payload import view_levels
from vitdemo.inside.contents import STEPS

SETTLED = """() => {
  const isShown = (node) => node.getClientRects().length > 0;
  const waiting = [...document.querySelectorAll(".page [aria-busy=true], .page .waiting")].filter(isShown);
  return document.querySelector(".page:not([hidden])") && !waiting.length;
}"""
# The open tab's words and controls, and each of its canvases at 48 x 48.
READ = """() => {
  const tab = document.querySelector("[role=tabpanel]:not([hidden])");
  const all = (selector, root = tab) =>
    [...root.querySelectorAll(selector)].filter((node) => node.getClientRects().length);
  const texts = (selector, root = tab) =>
    root.matches(".refused") ? [] : [...root.querySelectorAll(selector)].map((node) => node.textContent);
  const pixels = (canvas) => {
    const pen = Object.assign(document.createElement("canvas"), { width: 48, height: 48 }).getContext("2d");
    pen.imageSmoothingQuality = "high";
    pen.drawImage(canvas, 0, 0, 48, 48);
    return btoa(String.fromCharCode(...pen.getImageData(0, 0, 48, 48).data));
  };
  const viewer = (root) => ({
    classes: texts(".class .name", root),
    values: texts(".class .value", root),
    canvases: all(".stage canvas, .frames canvas", root).map(pixels),
    side: all(".stage canvas", root).map((canvas) => Math.max(canvas.width, canvas.height))[0],
  });
  const words = ".arithmetic, .caption, .layer, .problem, .test p, h3, [data-part=shapes], figcaption, .says, "
    + "[role=status], .confusion, .mistakes";
  return {
    tab: tab.ariaLabel.toLowerCase(),
    viewers: (tab.matches(".compare") ? all(".column") : [tab]).map(viewer),
    caption: tab.querySelector(".caption")?.textContent,
    words: all(words).map((node) => node.textContent),
    pressed: all("[aria-pressed=true]").map((node) => node.ariaLabel ?? (node.title || node.textContent)),
    values: all("select, input:is([type=range], [type=checkbox])")
      .filter((control) => !control.closest("form, .drawer, .what-if, .sequence"))
      .map((control) => (control.type === "checkbox" ? String(control.checked) : control.value)),
  };
}"""
OWN_PHOTO = """async (name) => {
  const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const database = await done(indexedDB.open("vitdemo"));
  const { content } = await done(database.transaction("photos").objectStore("photos").get(name));
  database.close();
  const reader = new FileReader();
  reader.readAsDataURL(new Blob([content]));
  await new Promise((resolve) => (reader.onload = resolve));
  return reader.result.split(",")[1];
}"""
# The page's own timer fires after those that were set before it, however busy the machine is.
LET_THE_ADDRESS_CATCH_UP = "new Promise((resolve) => setTimeout(resolve, 400))"
MOST_READINGS = 10
PATIENCE = 120_000  # milliseconds
load = cache(vitdemo.load)


def read_screen(page):
    """Returns the screen once it is at rest: nothing is on its way, and neither it nor the address changes any more."""
    before = None
    for _ in range(MOST_READINGS):
        page.wait_for_function(SETTLED, timeout=PATIENCE)
        now = page.evaluate(READ), scene_of(page)
        if now == before:
            return now[0]
        before = now
        page.evaluate(LET_THE_ADDRESS_CATCH_UP)
    raise AssertionError("The screen keeps changing by itself.")


def scene_of(page):
    """The keys of the address, and the name of the visitor's own photo, which only the history has."""
    return dict(parse_qsl(page.evaluate("history.state?.vitdemo?.query ?? location.search.slice(1)")))


def assert_same_screen(first, second):
    for key in first.keys() - {"viewers"}:
        assert first[key] == second[key], (key, first[key], second[key])
    for one, other in zip(first["viewers"], second["viewers"], strict=True):
        assert (one["classes"], one["values"]) == (other["classes"], other["values"]), (one["values"], other["values"])
        for pair in zip(one["canvases"], other["canvases"], strict=True):
            assert (difference := _difference(*map(_pixels, pair))) < 6, difference


def assert_librarys_answer(page, screen, runs, default_model):
    """`runs` has the folder of each run by its name."""
    scene = scene_of(page)
    assert screen["tab"] == scene.get("tab", "explore")
    if screen["tab"] == "train":
        return _check_train(screen, scene, runs)
    example, name = scene.get("example", "parrot"), scene.get("model", default_model)

    def explained(example, name=name, patch_size=None):
        is_own = example.startswith("own:")
        picture = base64.b64decode(page.evaluate(OWN_PHOTO, example)) if is_own else EXAMPLES_FOLDER / f"{example}.jpg"
        return vitdemo.explain(
            load(runs.get(name, name)), picture, patch_size or _number(scene, "patch"), adapted="adapter" not in scene
        )

    edits = vitdemo.Edits(
        _numbers(scene.get("shift", "0,0")),
        _number(scene, "shuffle"),
        _numbers(scene.get("erased", "")),
        scene.get("positions") != "off",
        heads=_parts(scene.get("heads-off", "")),
        layers=tuple(layer - 1 for layer in _numbers(scene.get("layers-off", ""))),
        neurons=_parts(scene.get("neurons-off", "")),
    )
    if screen["tab"] == "inside" and not load(runs.get(name, name)).capabilities.attention:
        assert "not a plain ViT" in page.inner_text(".inside") and not screen["viewers"][0]["canvases"]
        return None  # The page has not read the picture, so the file may be no picture at all.
    explanation = explained(example)
    if screen["tab"] == "inside":
        return _check_inside(screen, scene, explanation, edits)
    look = {"opacity": float(scene.get("opacity", 0.6)), "look": scene.get("look", "heat")}
    look["grid_lines"] = "grid" not in scene
    if screen["tab"] == "compare":
        return _check_compare(screen, scene, explanation.edited(edits), look, explained)
    has_second = "second" in scene and scene.get("view") == "features"
    explanation = explanation.edited(edits).paired_with(explained(scene["second"]) if has_second else None)
    _check_explore(screen, scene, explanation, look, _has_room_for_filmstrip(page, scene))


def _has_room_for_filmstrip(page, scene):
    """In a phone's presenter view, the deletion curves or the grid of heads take the filmstrip's place."""
    is_phone = page.evaluate("matchMedia('(max-width: 900px) and (orientation: portrait)').matches")
    return not (is_phone and "present" in scene and (scene.get("panel") == "test" or scene.get("view") == "attention"))


def _check_explore(screen, scene, explanation, look, has_filmstrip):
    kind = scene.get("view", "rollout")
    choices = {
        "layer": _number(scene, "layer", -1),
        "patch": _number(scene, "keep"),
        "head": _number(scene, "head", -1),
        "fusion": scene.get("fusion", "mean"),
        "discard": float(scene.get("discard", 0)),
        "target": _number(scene, "class"),
        "against": _number(scene, "against"),
    }
    view = vitdemo.View(
        kind,
        sinks=scene.get("sinks") == "on",
        fine=scene.get("fine") == "on" and kind not in ("attention", "features"),
        **{name: value for name, value in choices.items() if name in map_kind(kind).options},
        **look,
    )
    levels, [viewer] = view_levels(explanation, view), screen["viewers"]
    layer = view.shown_layer(levels)
    strip = view_levels(explanation, replace(view, patch=None)) if kind == "features" else levels
    if view.second_picture(explanation):
        viewer = viewer | {"canvases": viewer["canvases"][:1] + viewer["canvases"][2:]}
    _check_viewer(viewer, explanation, view, [levels[layer], *(strip if has_filmstrip and len(levels) > 1 else [])])
    caption = view.declaration.caption(explanation, view, layer, view.patch is not None)
    caption = f"{caption} {captions.sinks_note(explanation, view)}".strip()
    assert view.look == "photo" or screen["caption"] == caption, (screen["caption"], caption)
    is_test_presented = scene.get("panel") == "test" and "present" in scene  # the curves take the caption's place
    assert (screen["caption"] in screen["words"]) != is_test_presented
    assert captions.arithmetic(explanation) in screen["words"]
    if scene.get("panel") == "test":
        *_, curves = view.deletion_steps(explanation)
        [shown] = [
            float(gap[1].replace(",", "").replace("−", "-"))
            for words in screen["words"]
            if (gap := re.search(r"curves is (\S+),", words))
        ]
        assert abs(shown - curves.gap) < 0.011, (shown, curves.gap)


def _check_compare(screen, scene, first, look, explained):
    setups = [setup.rpartition("*")[::2] for setup in scene["beside"].split(",")]
    for viewer, setup in zip(screen["viewers"], [None, *setups], strict=True):
        if setup and setup[0] == "vit-b32":  # its download fails
            assert not viewer["canvases"] and any("No space left" in words for words in screen["words"])
            continue
        explanation = (
            with_edits_of(first, explained(scene.get("example", "parrot"), unquote(setup[0]), int(setup[1])))
            if setup
            else first
        )
        view = vitdemo.View(scene.get("compare", "rollout"), **look).suited_to(explanation.model)
        if "spot" in scene and not view.is_class_map:
            (x, y), (rows, cols) = map(float, scene["spot"].split(",")), explanation.grid
            view = replace(view, patch=min(int(y * rows), rows - 1) * cols + min(int(x * cols), cols - 1))
        levels = view_levels(explanation, view)
        layer = max(0, int(np.ceil(float(scene.get("depth", 1)) * len(levels) - 0.02)) - 1)
        _check_viewer(viewer, explanation, view, [levels[layer]])


def _check_inside(screen, scene, explanation, edits):
    explanation = explanation.edited(vitdemo.Edits(heads=edits.heads, layers=edits.layers, neurons=edits.neurons))
    number, is_aside = _number(scene, "step") or 0, "aside" in scene
    layer = _number(scene, "step-layer", -1)
    substep = _number(scene, "substep", -1) or 0
    if "depth" in STEPS[number].shown(substep, is_aside).depends_on:
        layer = int(scene.get("layer", explanation.model.config.depth)) - 1
    view = vitdemo.View(layer=layer, patch=_number(scene, "step-patch"), head=_number(scene, "step-head", -1))
    request = StepRequest(picture="", model="", step=number, substep=substep, aside=is_aside, view=view)
    step = next(inside(explanation, request.model_copy(update={"neuron": _number(scene, "step-neuron", -1)})))

    def titles(figure):
        return [figure.get("title"), *(title for child in figure.get("children", []) for title in titles(child))]

    heading = f"{number}.{substep + 1 if substep and not is_aside else ''} {step['title']}" if number else step["title"]
    for expected in filter(None, [heading, step["shapes"], *titles(step["figure"])]):
        assert any(words.startswith(expected) for words in screen["words"]), expected  # its scale follows a title


def _check_train(screen, scene, runs):
    record = vitdemo.Run.open(runs[scene.get("run", list(runs)[-1])]).record
    assert any(f"{record.history[-1].val_accuracy:.1%} of" in words for words in screen["words"])
    assert screen["values"][-1] == str(min(int(scene.get("save", 1000)), len(record.history)) - 1)


def _check_viewer(viewer, explanation, view, maps):
    rows = class_rows(explanation, view)
    assert viewer["classes"] == [row["label"] for row in rows], (viewer["classes"], viewer["values"], rows)
    for shown, row in zip(viewer["values"], rows, strict=True):
        assert abs(float(shown.strip("<>%")) - 100 * row["probability"]) < 0.11, (shown, row)
    picture = fitted_picture(explanation, viewer["side"])
    for place, (canvas, levels) in enumerate(zip(viewer["canvases"], maps, strict=True)):
        look = "heat" if place and view.look == "photo" else view.look  # the filmstrip always has its maps
        unmarked = replace(view, sinks=False, patch=None, look=look, grid_lines=view.grid_lines and not place)
        difference = _difference(_pixels(canvas), np.asarray(overlay(explanation, unmarked, picture, levels)))
        assert difference < 12, (place, difference)


def _pixels(canvas):
    return np.frombuffer(base64.b64decode(canvas), np.uint8).reshape(48, 48, 4)[..., :3]


def _difference(first, second):
    """The mean over 12 x 12 regions, in levels of a colour."""
    small = [F.adaptive_avg_pool2d(torch.tensor(each).movedim(-1, 0).float(), 12) for each in (first, second)]
    return float((small[0] - small[1]).abs().mean())


def _number(scene, key, offset=0):
    return int(scene[key]) + offset if key in scene else None


def _parts(text):
    """Reads heads or neurons as the address has them: "11.3" is (10, 2)."""
    return tuple(tuple(int(number) - 1 for number in part.split(".")) for part in text.split(",") if part)


def _numbers(text):
    return tuple(int(number) for number in text.split(",") if number)
