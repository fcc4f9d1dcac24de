"""The routes of talks, which belong to every tab. The page keeps a talk, and the server only checks it."""

import io
from functools import cache, partial
from typing import Any

from PIL import Image
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from vitdemo.app.protocol.refusals import UploadExpired
from vitdemo.app.routing import route
from vitdemo.app.services import limits
from vitdemo.app.services.dispatcher import Dispatcher
from vitdemo.app.services.storage.talk_files import FORMAT, TOUR, Talk, read_talk, read_talk_file
from vitdemo.app.web_files import BUNDLES, page_markup
from vitdemo.figures.html_export import page_with
from vitdemo.figures.payload import encode, jpeg

_tour = cache(partial(read_talk_file, TOUR))


def has_tour(dispatcher: Dispatcher) -> bool:
    """Whether the host offers the models and the examples that it needs."""
    examples = {name for scene in _tour().scenes for name in scene.values("example", "second")}
    return (
        examples <= dispatcher.pictures.examples.keys()
        and set(_tour().models) <= dispatcher.served_models.by_name.keys()
    )


def talk_limits() -> dict[str, Any]:
    counts = {"scenes": limits.TALK_SCENES, "photos": limits.TALK_PHOTOS, "letters": limits.TALK_TITLE}
    return {"format": FORMAT, "bytes": limits.TALK_FILE, **counts}


def _for_a_talk(picture: Image.Image) -> dict[str, str]:
    """The JPEG that the page shows, and a PNG with exactly the pixels that the model gets."""
    picture.save(file := io.BytesIO(), "PNG", compress_level=4)
    return {"jpeg": encode(jpeg(picture)), "png": encode(file.getvalue())}


def talk_routes(dispatcher: Dispatcher) -> list[Route]:
    def offered(request: Request) -> Response:
        talk: Talk = _tour() if "tour" in request.query_params or not dispatcher.talk else dispatcher.talk
        return Response(talk.model_dump_json(), media_type="application/json")

    async def check(request: Request) -> Response:
        await dispatcher.decoding.run(partial(read_talk, await request.body()))
        return Response(status_code=204)

    async def photo(request: Request) -> Response:
        """Takes the secret name of an upload. It is in the body, since addresses end up in logs."""
        picture = dispatcher.pictures.cached((await request.body()).decode(errors="replace"))
        if picture is None:
            raise UploadExpired
        return JSONResponse(await dispatcher.decoding.run(partial(_for_a_talk, picture)))

    def empty_page(request: Request) -> Response:
        """The whole page as one file. The browser puts the talk, and the answers that it has, in place of the null."""
        return HTMLResponse(page_with("tabs/recorded.html", None, BUNDLES["page"], markup=page_markup()))

    return [
        route("GET", "/talks", offered),
        route("POST", "/talk", check),
        route("POST", "/talk-photo", photo),
        route("GET", "/talk-page", empty_page),
    ]
