"""What the page sends: pictures, and questions about a scene. The Train tab's routes are in tabs/train.py."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Iterator
from functools import partial

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from vitdemo.app.protocol.refusals import as_reply, parse
from vitdemo.app.protocol.requests import Scene
from vitdemo.app.routing import route
from vitdemo.app.services.dispatcher import Dispatcher
from vitdemo.app.tabs import compare, explore, inside, review
from vitdemo.app.tabs.talks import talk_routes
from vitdemo.app.tabs.train import TrainRoutes
from vitdemo.errors import InputError, check_choice
from vitdemo.figures.payload import jpeg
from vitdemo.pictures import open_picture

QUESTIONS = {**explore.QUESTIONS, **compare.QUESTIONS, **inside.QUESTIONS}


def page_routes(dispatcher: Dispatcher) -> list[Route]:
    reviews = review.ReviewRoutes(dispatcher)

    async def add_picture(request: Request) -> Response:
        """Takes a file's bytes, and returns its name and a JPEG of what the model will see."""
        picture = await dispatcher.decoding.run(partial(open_picture, await request.body()))

        def shown() -> Iterator[bytes]:  # after the name has gone, so that the page can already ask about it
            yield jpeg(picture)

        name = dispatcher.pictures.add(picture)
        return StreamingResponse(shown(), media_type="image/jpeg", headers={"X-Picture": name})

    async def forget_picture(request: Request) -> Response:
        dispatcher.forget(request.path_params["name"])
        return Response(status_code=204)

    async def ping(request: Request) -> Response:
        return Response(status_code=204)

    def example(request: Request) -> Response:
        query = request.query_params
        content = dispatcher.pictures.example_jpeg(query.get("name", ""), is_thumbnail="thumbnail" in query)
        return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    async def replies(name: str, scene: bytes, is_local: bool) -> AsyncIterator[str]:
        try:
            check_choice("question", name, (*QUESTIONS, *review.QUESTIONS, "export_columns"))
            if name in QUESTIONS:
                answers = dispatcher.answer(QUESTIONS[name], parse(Scene, scene), is_local)
            elif name == "export_columns":
                answers = compare.export_columns(dispatcher, parse(Scene, scene))
            else:
                answers = reviews.answer(name, scene)
            async for reply in answers:
                yield json.dumps(reply) + "\n"
                if reply.get("more"):
                    await asyncio.sleep(0.04)  # the browser paints first; by then it may want something else
        except InputError as error:
            yield json.dumps(as_reply(error)) + "\n"
        except Exception:  # a reply that only broke off would be asked for again and again
            logging.getLogger(__name__).exception("The question %s failed.", name)
            yield json.dumps({"error": "The server failed at this. Its log has the details."}) + "\n"

    async def ask(request: Request) -> Response:
        """Takes a scene, and returns a line of JSON for each reply as it is ready."""
        is_local = request.client is not None and request.client.host in ("127.0.0.1", "::1")
        lines = replies(request.path_params["name"], await request.body(), is_local)
        return StreamingResponse(lines, media_type="application/x-ndjson", headers={"X-Accel-Buffering": "no"})

    return [
        route("POST", "/ask/{name}", ask),
        route("POST", "/pictures", add_picture),
        route("DELETE", "/pictures/{name}", forget_picture),
        route("GET", "/example", example),
        route("GET", "/ping", ping),
        *reviews.routes(),
        *talk_routes(dispatcher),
        *TrainRoutes(dispatcher).routes(),
    ]
