"""The ASGI app without its routes: checks, limits, errors, metrics, and a short way to the busiest endpoints."""

import json
import logging
import os
import sqlite3
import time
from collections.abc import Awaitable, Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints
from urllib.parse import unquote_plus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from matinee.errors import MatineeError, NotFoundError, StorageError
from matinee.server.guard import ALWAYS, Guard, document_headers
from matinee.server.metrics import Metrics
from matinee.server.replies import Failure
from matinee.server.schemas import MAX_BODY

Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Any]])
PAGE = Path(__file__).parent / "page"
MAX_QUERY = 16 << 10  # Bytes.
FAILURES = (MatineeError, sqlite3.Error, HTTPException, RequestValidationError, ValidationError, ClientDisconnect)
# In an error's place, Pydantic puts the names of a union's sides among those of fields.
SIDES = ("body", "query", "Feedback", "CatalogRow", "Reaction", "Member", "constrained-", "function-", "list[", "dict[")
FORKED = (
    "this app was made before the process forked, and its threads and connections do not survive that; "
    "call create_app in each worker (with gunicorn, drop --preload)"
)
log = logging.getLogger("matinee.server")


class Api(FastAPI):
    def __init__(self, guard: Guard, *, has_posters: bool = False) -> None:
        super().__init__(
            title="Matinee",
            version=version("matinee"),
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,
            generate_unique_id_function=lambda route: route.name,
            responses={
                "4XX": {"model": Failure, "description": "The request is refused; the message says why."},
                503: {"model": Failure, "description": "Storage is full or down. Try again."},
            },
            exception_handlers=dict.fromkeys(FAILURES, self._handle),
        )
        self.add_exception_handler(Exception, lambda *_: _crash())  # Starlette raises it again, for the log.
        self.guard, self.metrics, self._pid = guard, Metrics(), os.getpid()
        self.examples: Callable[[], dict[str, str]] = dict  # What stands for each placeholder in the schemas.
        self._document_headers = document_headers(has_posters=has_posters)
        self._direct: dict[tuple[str, str], Callable[[bytes], Awaitable[Any]]] = {}
        self.mount("/static", StaticFiles(directory=PAGE))
        self.page("/docs", "docs.html")
        self.add_route("/docs/", lambda _: RedirectResponse("../docs"), include_in_schema=False)

        @self.get("/metrics", response_class=PlainTextResponse)
        async def read_metrics() -> Response:
            """Counts and timings of all workers, for Prometheus."""
            return PlainTextResponse(self.metrics.text(), media_type="text/plain; version=0.0.4")

    def page(self, path: str, name: str) -> None:
        self.add_route(path, lambda _: FileResponse(PAGE / name), include_in_schema=False)

    def direct(self, path: str, answer: type, method: str = "GET") -> Callable[[Endpoint], Endpoint]:
        """Declare a route whose one parameter, `ask`, is a model of the query, and which returns plain values.

        FastAPI documents it, but requests go straight to the function: the usual way costs more than a list does.
        """

        def declare(endpoint: Endpoint) -> Endpoint:
            model = get_type_hints(endpoint)["ask"]
            repeatable = {name for name, field in model.model_fields.items() if _is_list(field.annotation)}

            def call(query: bytes) -> Awaitable[Any]:
                given: dict[str, Any] = {}
                for pair in filter(None, query.decode(errors="replace").split("&")):  # `parse_qsl` is slower.
                    name, _, value = map(unquote_plus, pair.partition("="))
                    if name in repeatable:
                        given.setdefault(name, []).append(value)
                    elif name in given:
                        raise HTTPException(422, f"{name[:200]}: give one value; send a request for each")
                    else:
                        given[name] = value
                return endpoint(model.model_validate(given))

            self._direct[method, path] = call
            return self.api_route(path, methods=[method], response_model=answer)(endpoint)

        return declare

    def openapi(self) -> dict[str, Any]:
        text = json.dumps(super().openapi())
        for placeholder, example in self.examples().items():
            text = text.replace(json.dumps(placeholder), json.dumps(example))
        document: dict[str, Any] = json.loads(text)
        if self.guard.token:
            document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            document["security"] = [{"token": []}]
            document["paths"]["/healthz"]["get"]["security"] = []
        return document

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if os.getpid() != self._pid:
            return await _refuse_after_fork(scope, receive, send)
        if scope["type"] == "lifespan":
            return await super().__call__(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        start, path = time.perf_counter(), scope["path"]
        if (root := scope.get("root_path")) and path.startswith(f"{root}/"):
            path = path[len(root) :]

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *ALWAYS, *self._document_headers]
                self.metrics.observe(path, message["status"], time.perf_counter() - start)
            await send(message)

        try:
            self.guard.check(scope, path)
            if len(scope["query_string"]) > MAX_QUERY:
                raise HTTPException(400, f"the query is longer than {MAX_QUERY:,} bytes; POST it instead")
            direct = self._direct.get((scope["method"], path))
            body = direct and to_json(await direct(scope["query_string"]), inf_nan_mode="null")
        except Exception as error:
            return await _failure(error)(scope, receive, send_marked)
        if body is None:
            return await super().__call__(scope, _limited(scope, receive), send_marked)
        self.metrics.observe(path, 200, time.perf_counter() - start)
        headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json"), *ALWAYS]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    async def _handle(self, request: Request, error: Exception) -> Response:
        match error:
            case HTTPException(status_code=404):
                error = HTTPException(404, "this server has no such route; /docs lists those that it has")
            case HTTPException(status_code=405):  # Starlette names the methods of only one route of the path.
                routes = [route for route in self.routes if isinstance(route, Route)]
                here = [route for route in routes if request.scope["path"].endswith(route.path)]
                allowed = ", ".join(sorted({name for route in here for name in route.methods or ()})) or "GET, HEAD"
                error = HTTPException(405, f"this route takes {allowed}", {"Allow": allowed})
        return _failure(error)


async def _refuse_after_fork(scope: Scope, receive: Receive, send: Send) -> None:
    """Polars would hang, and the model would never be reloaded."""
    log.error("Cannot serve: %s.", FORKED)
    if scope["type"] == "lifespan":
        await receive()
        await send({"type": "lifespan.startup.failed", "message": FORKED})
    else:
        await JSONResponse({"message": FORKED}, 500)(scope, receive, send)


def reply(content: Any) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), media_type="application/json")


def _is_list(annotation: Any) -> bool:
    return any(get_origin(one) is list for one in (annotation, *get_args(annotation)))


def _limited(scope: Scope, receive: Receive) -> Receive:
    declared, size = dict(scope["headers"]).get(b"content-length", b""), 0

    async def receive_some() -> Message:
        nonlocal size
        if not declared.isdigit() or int(declared) <= MAX_BODY:
            size += len((message := await receive()).get("body", b""))
            if size <= MAX_BODY:
                return message
        raise HTTPException(413, f"the body is larger than {MAX_BODY >> 20} MiB")

    return receive_some


def _failure(error: Exception) -> Response:
    headers = None
    match error:
        case HTTPException():
            status, message, headers = error.status_code, error.detail, error.headers
        case RequestValidationError() | ValidationError():
            status, message = 422, _complaint(error.errors())
        case MatineeError():
            status = 503 if isinstance(error, StorageError) else 404 if isinstance(error, NotFoundError) else 400
            message = str(error)
        case sqlite3.Error():
            status, message = 503, f"cannot read the database: {error}"
        case ClientDisconnect():
            status, message = 400, "the body was cut short"
        case _:
            log.error("A request failed.", exc_info=error)
            return _crash()
    return Response(json.dumps({"message": message}), status, headers, "application/json")


def _crash() -> Response:
    return JSONResponse({"message": "the server failed; its log says why"}, 500)


def _complaint(errors: Sequence[Any]) -> str:
    """A value that fits no side of a union fails once for each. The side that got furthest is the one meant."""
    error = max(errors, key=lambda one: (len(one["loc"]), not one["type"].endswith("_type")))
    place = ".".join(str(part) for part in error["loc"] if not str(part).startswith(SIDES))
    if isinstance(error.get("input"), bytes):
        return "send the body as JSON, with `Content-Type: application/json`"
    if error["type"] == "json_invalid":
        return f"the body is not valid JSON, at character {place}"
    reason = "there is no such field; /docs lists them" if error["type"] == "extra_forbidden" else error["msg"]
    return f"{place[:200] or 'body'}: {reason.removeprefix('Value error, ')}"
