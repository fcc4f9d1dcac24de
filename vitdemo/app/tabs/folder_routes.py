"""The routes by which the page sends a labelled folder, fetches its pictures, and deletes it."""

import io

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from vitdemo.app import limits
from vitdemo.app.protocol.replies import Created
from vitdemo.app.protocol.requests import visitor_of
from vitdemo.app.routing import route
from vitdemo.app.services.services import Services
from vitdemo.app.services.storage.picture_store import THUMBNAIL_PIXELS, thumbnail
from vitdemo.errors import InputError
from vitdemo.pictures import open_picture
from vitdemo.review.scoring.picture_reader import evaluation_crop


def folder_routes(services: Services) -> list[Route]:
    async def add_folder(request: Request) -> Response:
        size = int(request.headers.get("content-length", limits.TRAINING_UPLOAD))
        name = await services.folders.receive(request.stream(), size, is_zip="zip" in request.query_params)
        return JSONResponse(Created(name=name))

    async def delete_folder(request: Request) -> Response:
        services.folders.delete(request.path_params["name"])
        return Response(status_code=204)

    async def picture(request: Request) -> Response:
        """Returns a picture's thumbnail. Given a model, it returns exactly the pixels that were scored, as a PNG."""
        query, decoding = request.query_params, services.scheduler.decoding
        if not (example := services.folders.use(request.path_params["name"]).by_name.get(query.get("file", ""))):
            raise InputError("The folder has no such picture.")
        headers = {"Cache-Control": "private, max-age=1800"}
        if "model" not in query:
            small = await decoding.run(lambda: thumbnail(open_picture(example.read(), THUMBNAIL_PIXELS)))
            return Response(small, media_type="image/jpeg", headers=headers)
        model = await services.models.get(services.model_source(query["model"], visitor_of(request)))
        file = io.BytesIO()
        await decoding.run(lambda: evaluation_crop(model, example.read()).save(file, "PNG", compress_level=1))
        return Response(file.getvalue(), media_type="image/png", headers=headers)

    return [
        route("POST", "/folders/new", add_folder),
        route("GET", "/folders/{name}", picture),
        route("DELETE", "/folders/{name}", delete_folder),
    ]
