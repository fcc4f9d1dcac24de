"""The routes for talks. A talk lives in the browser, so the server only serves, checks and helps to export one."""

import io
from functools import cache, partial

from PIL import Image
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from typing_extensions import TypedDict

from vitdemo.app import limits
from vitdemo.app.protocol.refusals import UploadExpired
from vitdemo.app.routing import route
from vitdemo.app.services.services import Services
from vitdemo.app.services.storage.talk_files import LAB, TOUR, Talk, read_talk, read_talk_file
from vitdemo.app.web_files import BUNDLES, page_markup
from vitdemo.errors import check_choice
from vitdemo.figures.html_export import page_with
from vitdemo.figures.payload import encode, jpeg

BUILT_IN = {"tour": TOUR, "lab": LAB}


class TalkSetup(TypedDict):
    """The talks that the server offers, and its limits on a talk's file."""

    hosts: str | None  # the digest of the talk that the host serves
    tour: bool  # whether the server has all the models and examples of the built-in tour
    lab: bool  # the same, for the built-in lab
    bytes: int
    scenes: int
    photos: int
    letters: int  # in a scene's title
    exercise_letters: int  # in a scene's question or answer


class TalkPhoto(TypedDict):
    """A photo in base 64: the JPEG that the page shows, and a PNG with exactly the pixels that the model gets."""

    jpeg: str
    png: str


@cache
def _built_in_talk(name: str) -> Talk:
    check_choice("talk", name, tuple(BUILT_IN))
    return read_talk_file(BUILT_IN[name])


def _can_play(services: Services, talk: Talk) -> bool:
    examples = {name for scene in talk.scenes for name in scene.values("example", "second")}
    return set(talk.models) <= services.served_models.by_name.keys() and examples <= services.pictures.examples.keys()


def talk_setup(services: Services) -> TalkSetup:
    return TalkSetup(
        hosts=services.talk.digest if services.talk else None,
        tour=_can_play(services, _built_in_talk("tour")),
        lab=_can_play(services, _built_in_talk("lab")),
        bytes=limits.TALK_FILE,
        scenes=limits.TALK_SCENES,
        photos=limits.TALK_PHOTOS,
        letters=limits.TALK_TITLE,
        exercise_letters=limits.TALK_EXERCISE_LETTERS,
    )


def _talk_photo(picture: Image.Image) -> TalkPhoto:
    picture.save(file := io.BytesIO(), "PNG", compress_level=4)
    return {"jpeg": encode(jpeg(picture)), "png": encode(file.getvalue())}


def talk_routes(services: Services) -> list[Route]:
    def served_talk(request: Request) -> Response:
        """Returns the built-in talk that the request names, or else the host's."""
        name = request.query_params.get("name", "")
        talk = services.talk if services.talk and not name else _built_in_talk(name)
        return Response(talk.model_dump_json(exclude_defaults=True), media_type="application/json")

    async def check(request: Request) -> Response:
        await services.scheduler.decoding.run(partial(read_talk, await request.body()))
        return Response(status_code=204)

    async def photo(request: Request) -> Response:
        """Returns an upload as a `TalkPhoto`. Its secret name comes in the body, because URLs end up in logs."""
        picture = services.pictures.cached((await request.body()).decode(errors="replace"))
        if picture is None:
            raise UploadExpired
        return JSONResponse(await services.scheduler.decoding.run(partial(_talk_photo, picture)))

    def empty_page(request: Request) -> Response:
        """Returns the whole page as one HTML file, into which the browser puts a talk and its recorded replies."""
        return HTMLResponse(page_with("tabs/exported-talk.html", None, BUNDLES["page"], markup=page_markup()))

    return [
        route("GET", "/talks", served_talk),
        route("POST", "/talk", check),
        route("POST", "/talk-photo", photo),
        route("GET", "/talk-page", empty_page),
    ]
