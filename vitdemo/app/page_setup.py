"""Collects what the page must know before its first question: the examples, models, kinds of map and limits."""

from typing_extensions import TypedDict

from vitdemo.app import limits
from vitdemo.app.services.served_models import ModelListing
from vitdemo.app.services.services import Services
from vitdemo.app.services.storage.picture_store import EXAMPLE_PHRASES, OTHER_PHRASES
from vitdemo.app.services.training.run_requests import recipe_defaults
from vitdemo.app.tabs.talks import TalkSetup, talk_setup
from vitdemo.explaining.registry import FamilyListing, KindListing, family_listings, kind_listings
from vitdemo.figures.colours import SIGNED_SCALE, palette
from vitdemo.figures.payload import encode, encode_overlays
from vitdemo.glossary import Term, glossary
from vitdemo.inside.contents import STEPS, StepMaker
from vitdemo.model.text_tower import PHRASE_SEPARATORS, as_phrases
from vitdemo.pictures.credits import CREDITS
from vitdemo.pictures.reading import WORKING_PIXELS


class LinkedStep(TypedDict):
    """A substep or an aside of Inside."""

    name: str
    name_for_values: str  # It has this name if the model is a regressor.
    depends_on: list[str]


class StepListing(TypedDict):
    """The choices that a step of Inside depends on, its substeps, and its aside if it has one."""

    depends_on: list[str]
    substeps: list[LinkedStep]
    aside: LinkedStep | None
    details_need_classes: bool


class PhotoCredit(TypedDict):
    text: str
    licence_url: str


class PhraseLimits(TypedDict):
    count: int
    letters: int


class TrainingSetup(TypedDict):
    bytes: int  # the limit on an upload
    files: int
    models: list[str]  # those that can be fine-tuned
    is_temporary: bool  # whether runs are lost when the server restarts


class Setup(TypedDict):
    """All that the page starts from."""

    is_whole_page: bool  # It is false inside someone else's Blocks.
    examples: list[str]
    examples_version: str
    credits: dict[str, PhotoCredit]  # for the examples whose licence requires one
    example_phrases: dict[str, list[str]]
    other_phrases: list[str]  # for any other picture
    phrase_separators: str  # Each of these characters ends a typed phrase.
    phrase_limits: PhraseLimits
    models: list[ModelListing]
    model: str  # the default
    kinds: list[KindListing]
    families: list[FamilyListing]
    steps: list[StepListing]
    glossary: list[Term]
    palette: str
    signed_palette: str
    overlays: dict[str, list[str]]
    picture_limit: int  # in bytes
    picture_pixels: int  # The server keeps no more of a picture.
    searched_photos: int  # The step on neurons searches this many of the visitor's newest photos.
    folder_pictures: int  # the limit on a labelled folder
    talks: TalkSetup
    recipes: dict[str, dict[str, int | float | str]]
    training: TrainingSetup


def _linked(step: StepMaker) -> LinkedStep:
    return LinkedStep(name=step.link, name_for_values=step.link_for_values, depends_on=list(step.depends_on))


def page_setup(services: Services, is_whole_page: bool) -> Setup:
    return Setup(
        is_whole_page=is_whole_page,
        examples=list(services.pictures.examples),
        examples_version=services.pictures.examples_version,
        credits={name: PhotoCredit(text=each.text, licence_url=each.licence_url) for name, each in CREDITS.items()},
        example_phrases={name: list(as_phrases(phrases)) for name, phrases in EXAMPLE_PHRASES.items()},
        other_phrases=list(as_phrases(OTHER_PHRASES)),
        phrase_separators=PHRASE_SEPARATORS,
        phrase_limits=PhraseLimits(count=limits.PHRASES, letters=limits.PHRASE_LETTERS),
        models=services.served_models.listings(),
        model=services.served_models.default,
        kinds=kind_listings(),
        families=family_listings(),
        steps=[
            StepListing(
                depends_on=list(step.depends_on),
                substeps=[_linked(substep) for substep in step.substeps],
                aside=step.aside and _linked(step.aside),
                details_need_classes=step.details_need_classes,
            )
            for step in STEPS
        ],
        glossary=glossary(),
        palette=encode(palette()),
        signed_palette=encode(palette(SIGNED_SCALE)),
        overlays=encode_overlays(),
        picture_limit=limits.PICTURE_FILE,
        picture_pixels=WORKING_PIXELS,
        searched_photos=limits.SEARCHED_PHOTOS,
        folder_pictures=limits.FOLDER_PICTURES,
        talks=talk_setup(services),
        recipes=recipe_defaults(),
        training=TrainingSetup(
            bytes=limits.TRAINING_UPLOAD,
            files=limits.TRAINING_FILES,
            models=services.served_models.to_fine_tune(),
            is_temporary=services.runs.is_temporary,
        ),
    )
