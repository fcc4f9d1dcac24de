"""Lists every question and route of the page, and holds the routes that all tabs use."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Iterator
from functools import partial

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from vitdemo.app.protocol.refusals import ErrorReply, as_reply
from vitdemo.app.questions import Question
from vitdemo.app.routing import route
from vitdemo.app.services.services import Services
from vitdemo.app.tabs import compare, explore, heads, inside, review
from vitdemo.app.tabs.folder_routes import folder_routes
from vitdemo.app.tabs.talks import talk_routes
from vitdemo.app.tabs.train import TrainRoutes
from vitdemo.errors import InputError, check_choice
from vitdemo.figures.payload import jpeg
from vitdemo.pictures import open_picture

QUESTIONS: dict[str, Question] = {
    **explore.QUESTIONS,
    **heads.QUESTIONS,
    **compare.QUESTIONS,
    **inside.QUESTIONS,
    **review.QUESTIONS,
}


def page_routes(services: Services) -> list[Route]:
    async def ask(request: Request) -> Response:
        """Answers a question with a line of JSON for each reply, as soon as that reply is ready."""
        lines = _reply_lines(services, request.path_params["name"], await request.body())
        return StreamingResponse(lines, media_type="application/x-ndjson", headers={"X-Accel-Buffering": "no"})

    async def add_picture(request: Request) -> Response:
        """Takes the bytes of a file. Returns a JPEG of the decoded picture, with its new name in a header."""
        picture = await services.scheduler.decoding.run(partial(open_picture, await request.body()))

        def body() -> Iterator[bytes]:  # This runs after the headers are sent, so the page can already use the name.
            yield jpeg(picture)

        name = services.pictures.add(picture)
        return StreamingResponse(body(), media_type="image/jpeg", headers={"X-Picture": name})

    async def forget_picture(request: Request) -> Response:
        services.forget_picture(request.path_params["name"])
        return Response(status_code=204)

    def example(request: Request) -> Response:
        query = request.query_params
        content = services.pictures.example_jpeg(query.get("name", ""), is_thumbnail="thumbnail" in query)
        return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    async def ping(request: Request) -> Response:
        return Response(status_code=204)

    return [
        route("POST", "/ask/{name}", ask),
        route("POST", "/pictures", add_picture),
        route("DELETE", "/pictures/{name}", forget_picture),
        route("GET", "/example", example),
        route("GET", "/ping", ping),
        *folder_routes(services),
        *talk_routes(services),
        *TrainRoutes(services).routes(),
    ]


async def _reply_lines(services: Services, name: str, body: bytes) -> AsyncIterator[str]:
    try:
        check_choice("question", name, tuple(QUESTIONS))
        question = QUESTIONS[name]
        async for reply in question.replies(services, question.parse(body)):
            yield json.dumps(reply) + "\n"
            if reply.get("more"):
                await asyncio.sleep(0.04)  # The browser paints meanwhile, and may then no longer want the rest.
    except InputError as error:
        yield json.dumps(as_reply(error)) + "\n"
    except Exception:  # If the answer only broke off, the page would ask for it again and again.
        logging.getLogger(__name__).exception("The question %s failed.", name)
        yield json.dumps(ErrorReply(error="The server had an internal error. Its log has the details.")) + "\n"
