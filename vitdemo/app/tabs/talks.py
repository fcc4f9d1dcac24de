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
from vitdemo.app.services.storage.talk_files import FORMAT, TOUR, Talk, read_talk, read_talk_file
from vitdemo.app.web_files import BUNDLES, page_markup
from vitdemo.figures.html_export import page_with
from vitdemo.figures.payload import encode, jpeg

_tour = cache(partial(read_talk_file, TOUR))


class TalkSetup(TypedDict):
    """The talks that the server offers, and its limits on a talk's file."""

    hosts: str | None  # the digest of the talk that the host serves
    tour: bool  # whether the server has all the models and examples of the built-in tour
    format: int
    bytes: int
    scenes: int
    photos: int
    letters: int  # in a scene's title


class TalkPhoto(TypedDict):
    """A photo in base 64: the JPEG that the page shows, and a PNG with exactly the pixels that the model gets."""

    jpeg: str
    png: str


def talk_setup(services: Services) -> TalkSetup:
    examples = {name for scene in _tour().scenes for name in scene.values("example", "second")}
    has_models = set(_tour().models) <= services.served_models.by_name.keys()
    return TalkSetup(
        hosts=services.talk.digest if services.talk else None,
        tour=has_models and examples <= services.pictures.examples.keys(),
        format=FORMAT,
        bytes=limits.TALK_FILE,
        scenes=limits.TALK_SCENES,
        photos=limits.TALK_PHOTOS,
        letters=limits.TALK_TITLE,
    )


def _talk_photo(picture: Image.Image) -> TalkPhoto:
    picture.save(file := io.BytesIO(), "PNG", compress_level=4)
    return {"jpeg": encode(jpeg(picture)), "png": encode(file.getvalue())}


def talk_routes(services: Services) -> list[Route]:
    def served_talk(request: Request) -> Response:
        talk: Talk = _tour() if "tour" in request.query_params or not services.talk else services.talk
        return Response(talk.model_dump_json(), media_type="application/json")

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
