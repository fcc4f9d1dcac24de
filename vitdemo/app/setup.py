"""What the page must know before its first question. web/core/types.js has its type."""

from typing import Any

from vitdemo.app.services import limits
from vitdemo.app.services.dispatcher import Dispatcher
from vitdemo.app.services.storage.picture_store import EXAMPLES, OTHER_PHRASES
from vitdemo.app.services.training.jobs import recipe_defaults
from vitdemo.app.tabs.talks import has_tour, talk_limits
from vitdemo.explaining.registry import family_listings, kind_listings
from vitdemo.figures.colours import SIGNED_SCALE, palette
from vitdemo.figures.payload import encode, encode_overlays
from vitdemo.lessons.contents import STEPS
from vitdemo.model.text_tower import PHRASE_SEPARATORS, as_phrases
from vitdemo.pictures.credits import CREDITS
from vitdemo.pictures.reading import WORKING_PIXELS


def page_setup(dispatcher: Dispatcher, is_whole_page: bool) -> dict[str, Any]:
    return {
        "is_whole_page": is_whole_page,
        "examples": list(dispatcher.pictures.examples),
        "example_phrases": {name: as_phrases(phrases) for name, phrases in EXAMPLES.items()},
        "other_phrases": as_phrases(OTHER_PHRASES),
        "phrase_separators": PHRASE_SEPARATORS,
        "phrase_limits": {"count": limits.PHRASES, "letters": limits.PHRASE_LETTERS},
        "credits": {name: credit._asdict() for name, credit in CREDITS.items()},
        "examples_version": dispatcher.pictures.examples_version,
        "models": dispatcher.served_models.listings(),
        "model": dispatcher.served_models.default,
        "kinds": kind_listings(),
        "families": family_listings(),
        "steps": [
            {
                "depends_on": step.depends_on,
                "aside": step.aside and {"name": step.aside.link, "depends_on": step.aside.depends_on},
            }
            for step in STEPS
        ],
        "palette": encode(palette()),
        "signed_palette": encode(palette(SIGNED_SCALE)),
        "overlays": encode_overlays(),
        "picture_limit": limits.PICTURE_FILE,
        "picture_pixels": WORKING_PIXELS,
        "folder_pictures": limits.FOLDER_PICTURES,
        "talks": {"hosts": dispatcher.talk and dispatcher.talk.digest, "tour": has_tour(dispatcher), **talk_limits()},
        "recipes": recipe_defaults(),
        "training": {
            "bytes": limits.TRAINING_UPLOAD,
            "files": limits.TRAINING_FILES,
            "models": dispatcher.served_models.to_fine_tune(),
            "is_temporary": dispatcher.runs.is_temporary,
        },
    }
