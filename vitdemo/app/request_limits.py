"""Middleware that limits the size and duration of requests, and refuses calls from other sites' pages."""

import asyncio
import json
from contextlib import ExitStack, suppress

from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vitdemo.app import limits
from vitdemo.app.gradio_internals import (
    API_PREFIX,
    FILE_ROUTES,
    SERVER_FUNCTIONS_ROUTE,
    UPLOAD_ROUTE,
    is_cross_origin,
    is_logged_in,
    save_uploads_in,
)
from vitdemo.app.protocol.parsing import check_json_size
from vitdemo.app.protocol.refusals import Busy
from vitdemo.app.routing import PREFIX, refusal
from vitdemo.app.services.storage.api_files import ApiFiles
from vitdemo.errors import InputError

_BODY_LIMITS = {
    f"{PREFIX}/pictures": limits.PICTURE_FILE,
    f"{PREFIX}/runs/new": limits.TRAINING_UPLOAD,
    f"{PREFIX}/folders/new": limits.TRAINING_UPLOAD,
    f"{PREFIX}/talk": limits.TALK_FILE,
    UPLOAD_ROUTE: limits.PICTURE_FILE,
}


class RequestLimits:
    """Guards our own routes. With `api_files`, the app owns the server, and Gradio's routes are guarded too."""

    def __init__(self, app: ASGIApp, api_files: ApiFiles | None) -> None:
        self.app, self._api_files = app, api_files
        self._arriving = 0  # the bytes received by all requests that are under way

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not (self._api_files or f"{PREFIX}/" in scope["path"]):
            return await self.app(scope, receive, send)
        body = _Body(receive)

        async def counted() -> Message:
            message = await body.next_part()
            self._arriving += len(message.get("body", b""))
            if body.received > limits.REQUEST_BODY and self._arriving > limits.ARRIVING_FILES:
                raise HTTPException(503, str(Busy()))
            return message

        request, path = Request(scope), scope["path"].rstrip("/")
        limit = next((size for end, size in _BODY_LIMITS.items() if path.endswith(end)), limits.REQUEST_BODY)
        size = int(request.headers.get("content-length", limit))
        with ExitStack() as cleanup:
            cleanup.callback(self._release, body)
            refused = self._refusal(request, path, size, limit)
            if not refused and self._api_files and path.endswith(UPLOAD_ROUTE) and await is_logged_in(request):
                try:
                    save_uploads_in(request.app, cleanup.enter_context(self._api_files.room_for(size)))
                except InputError as error:
                    refused = refusal(str(error), 503)
            is_gradios = f"{API_PREFIX}/" in path and f"{PREFIX}/" not in path
            is_call = is_gradios and request.method == "POST" and limit == limits.REQUEST_BODY
            app = self._check_call if is_call else self.app
            await (refused or RequestBodyLimitMiddleware(app, limit))(scope, counted, send)

    async def _check_call(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Bounds a call's JSON, since Gradio visits every value and remembers the last 10,000 session names."""
        try:
            content = await Request(scope, receive).body()
            check_json_size(content, limits.REQUEST_VALUES)
            _check_session_name(content)
        except ClientDisconnect:
            return None
        except HTTPException as error:
            return await refusal(error.detail, error.status_code)(scope, receive, send)
        except InputError as error:
            return await refusal(str(error), 400)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": content}]

        async def from_the_start() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, from_the_start, send)

    def _release(self, body: "_Body") -> None:
        self._arriving -= body.received

    def _refusal(self, request: Request, path: str, size: int, limit: int) -> Response | None:
        if _is_from_another_page(request, path):
            return refusal("This app does not accept requests from the pages of other sites.", 403)
        if size > limit:
            return refusal(f"The upload is larger than the limit of {limit // limits.MB} MB.", 413)
        if self._api_files and FILE_ROUTES.search(path) and not self._api_files.is_result(path.partition("/file=")[2]):
            return refusal("This app does not serve uploaded files, and does not fetch URLs.", 403)
        return None


class _Body:
    """Reads a request's body, and gives up if it stalls. A stalled upload would hold its reserved space forever."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self.received = receive, 0
        self._deadline: float | None = None
        self._due, self._is_complete = 0, False  # `_due` bytes must have come by the deadline

    async def next_part(self) -> Message:
        if self._is_complete:
            return await self._receive()  # The only message that can still come is that the visitor has left.
        if self.received >= self._due:
            self._due = self.received + limits.STALL_BYTES
            self._deadline = asyncio.get_running_loop().time() + limits.STALL_SECONDS
        try:
            async with asyncio.timeout_at(self._deadline):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(408, "The upload stalled, so the server cancelled it.") from None
        self.received += len(message.get("body", b""))
        self._is_complete = not message.get("more_body")
        return message


def _check_session_name(content: bytes) -> None:
    name = None
    # Gradio itself refuses a body that is not a JSON object.
    with suppress(ValueError, AttributeError, RecursionError):
        name = json.loads(content).get("session_hash")
    if len(str(name)) > limits.SESSION_LETTERS:
        raise InputError(f"A session_hash may have at most {limits.SESSION_LETTERS} characters.")


def _is_from_another_page(request: Request, path: str) -> bool:
    """Returns whether another site's page made this call. Links, frames and programs are allowed."""
    headers = request.headers
    if request.method == "OPTIONS":  # This is a CORS preflight, which only another site's page sends.
        return True
    if request.method in ("GET", "HEAD") and headers.get("sec-fetch-mode", "navigate") == "navigate":
        return False
    # Over plain HTTP a browser sends only Origin, and a proxy may have changed the Host to compare it with. So our page
    # sends X-Page-Origin, which no other site can send without a preflight. Gradio's script cannot add that header when
    # it calls a server function, but our only one, `connect`, merely describes the app.
    is_trusted = headers.get("x-page-origin") == headers.get("origin") or path.endswith(SERVER_FUNCTIONS_ROUTE)
    if is_trusted and "sec-fetch-site" not in headers:
        return False
    return f"{API_PREFIX}/" in path and is_cross_origin(request)
