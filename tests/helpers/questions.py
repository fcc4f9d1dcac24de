"""Asks an explanation all that the page can ask, without a server."""

import json

from pydantic import TypeAdapter

import vitdemo
from vitdemo.app.questions import PictureQuestion
from vitdemo.app.routes import QUESTIONS
from vitdemo.explaining.kinds import KINDS
from vitdemo.inside.contents import STEPS
from vitdemo.maps.class_maps import CLASS_MAPS

# These draw with matplotlib or run many passes, so they take longer than all the others together.
COSTLY = ("export", "export_step", "export_sweep", "sweep", "sharpen", "deletion")
NEED_CLASSES = ("search", "deletion")


def every_screen():
    """Returns the step, the substep and whether it is the aside, for all that Inside can show, in reading order."""
    screens = []
    for number, step in enumerate(STEPS):
        screens += [(number, substep, False) for substep in range(1 + len(step.substeps))]
        screens += [(number, 0, True)] if step.aside else []
    return screens


def scenes_for(question, has_classes):
    """Returns the choices to ask a question with. A question that is not named here gets the default scene."""
    kinds = [kind for kind in KINDS if has_classes or kind not in CLASS_MAPS]
    return {
        "show": [{"view": vitdemo.View(kind)} for kind in kinds],
        "maps_of_layer": [{"view": vitdemo.View(kind, layer=1)} for kind in ("rollout", "features")],
        "maps_of_patch": [{"view": vitdemo.View(kind, patch=1)} for kind in ("rollout", "attention", "features")],
        "maps_of_heads": [{"view": vitdemo.View("attention", patch=1)}],
        "sharpen": [{"view": vitdemo.View("class" if has_classes else "rollout", fine=True)}],
        "search": [{"search": ""}, {"search": "a"}],
        "inside": [{"step": step, "substep": substep, "aside": aside} for step, substep, aside in every_screen()],
        "export_step": [{"step": 0, "export": "svg"}],
        "export": [{"export": "svg"}],
        "export_sweep": [{"export": "svg"}],
    }.get(question, [{}])


def answer_every_question(explanation, but=()):
    """Each question must have a reply, and each reply must be valid JSON of its declared type, with finite numbers."""
    has_classes = bool(explanation.model.labels)
    for name, question in QUESTIONS.items():
        is_plain = isinstance(question, PictureQuestion) and name != "prefetch"
        if not is_plain or name in but or (name in NEED_CLASSES and not has_classes):
            continue
        for choices in scenes_for(name, has_classes):
            replies = list(question.answer(explanation, question.request_type(picture="", model="", **choices)))
            assert replies, name
            TypeAdapter(list[question.reply_type]).validate_json(json.dumps(replies, allow_nan=False), strict=True)
