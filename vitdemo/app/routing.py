"""Wraps a handler as an HTTP route that checks Gradio's login and turns errors into JSON for the page.

The page uses routes of our own because Gradio's do not fit it. Gradio's queue needs two requests for each call, and
adds as much delay as a forward pass takes. Its image component alters some formats. Its server functions hold a whole
upload in memory, and have no size limit, progress or caching.
"""

import inspect
from collections.abc import Callable
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from vitdemo.app.gradio_internals import API_PREFIX, is_logged_in
from vitdemo.app.protocol.refusals import Busy, as_reply
from vitdemo.errors import InputError

# Every proxy in front of a Gradio app forwards this prefix, and no page or sub-path has that name.
PREFIX = f"{API_PREFIX}/vitdemo"


def route(method: str, path: str, handler: Callable[[Request], Any], compression: int = 1) -> Route:
    """Returns a route under `PREFIX`. A Starlette mount would not be found behind a proxy that strips a sub-path.

    `compression` is gzip's level, from 1 (fastest) to 9 (smallest). Pictures and zips are not compressed again.
    """

    async def endpoint(request: Request) -> Response:
        if not await is_logged_in(request):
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
