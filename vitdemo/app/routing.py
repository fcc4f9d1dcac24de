"""Routes of our own on a Gradio server. Each stands behind its login, and words a refusal for the page.

Gradio's own ways in do not fit the page. Its queue takes two requests and as long as a pass to hand one
over; its image component alters some formats; and its server functions hold a whole upload in memory,
with no bound, no progress and no caching.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from gradio.routes import App
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from vitdemo.app.protocol.refusals import Busy, as_reply
from vitdemo.errors import InputError

# Whatever stands in front of a Gradio app passes /gradio_api on, and no page or sub-path has that name.
PREFIX = "/gradio_api/vitdemo"


def route(method: str, path: str, handler: Callable[[Request], Any], compression: int = 1) -> Route:
    """Routes are flat, since a Starlette mount cannot be found behind a proxy that strips a sub-path.

    `compression` is gzip's level, from the quickest, 1, to the smallest, 9. Pictures and zips go as they are.
    """

    async def endpoint(request: Request) -> Response:
        if not await request.app.is_authenticated(request):
            return refusal("You are logged out. Reload the page to log in.", 401)
        try:
            if inspect.iscoroutinefunction(handler):
                return await handler(request)
            return await run_in_threadpool(handler, request)
        except InputError as error:
            return JSONResponse(as_reply(error), 503 if isinstance(error, Busy) else 400)
        except HTTPException as error:
            return refusal(error.detail, error.status_code)
        except ClientDisconnect:
            return Response(status_code=400)
        except OSError as error:
            return refusal(f"The server cannot use its disk: {error.strerror}.", 507)

    compressed = [Middleware(GZipMiddleware, compresslevel=compression)]
    return Route(PREFIX + path, endpoint, methods=[method], include_in_schema=False, middleware=compressed)


def refusal(message: str, status: int) -> Response:
    return JSONResponse({"error": message}, status)


def add_routes(server: App, routes: Sequence[Route]) -> None:
    """In front of Gradio's, and in place of any at the same paths."""
    paths = {each.path for each in routes}
    others = [each for each in server.router.routes if getattr(each, "path", None) not in paths]
    server.router.routes = [*routes, *others]
