"""HTTP. Needs `http` with the origin of the URL and of every redirect, or `web` for a GET that the user agrees to."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from wit_world.imports import http as host

from ._errors import HostError
from ._tasks import Stream
from ._values import decode, encode


@dataclass
class Response[Body]:
    url: str
    """After any redirects."""
    status: int
    headers: dict[str, str]
    """Names are in lower case. The values of a repeated header are joined with commas."""
    body: Body

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def text(self: Response[bytes]) -> str:
        return decode(self.body)

    def json(self: Response[bytes]) -> Any:
        return json.loads(self.text())


@asynccontextmanager
async def stream(
    url: str, *, method: str = "GET", headers: Mapping[str, str] | None = None, body: str | bytes = b""
) -> AsyncIterator[Response[AsyncIterator[bytes]]]:
    """A response whose body is read as it comes, for use in `async with`, leaving which stops the request."""
    handle = host.send(host.Request(method, url, list((headers or {}).items()), encode(body)))
    with Stream(handle, host.take_part, lambda part: isinstance(part, host.Part_End | host.Part_Failed)) as source:
        parts = _raise_failure(source)
        head = await anext(parts, None)
        if not isinstance(head, host.Part_Head):
            raise RuntimeError(f"the response from {url} has no head")
        chunks = (part.value async for part in parts if isinstance(part, host.Part_Body))
        yield Response(head.value.url, head.value.status, _join(head.value.headers), chunks)


async def send(
    url: str, *, method: str = "GET", headers: Mapping[str, str] | None = None, body: str | bytes = b""
) -> Response[bytes]:
    """A whole response. A status such as 404 is no error."""
    async with stream(url, method=method, headers=headers, body=body) as response:
        whole = b"".join([chunk async for chunk in response.body])
        return Response(response.url, response.status, response.headers, whole)


async def _raise_failure(parts: Stream[host.Part]) -> AsyncIterator[host.Part]:
    async for part in parts:
        if isinstance(part, host.Part_Failed):
            raise HostError(part.value)
        yield part


def _join(headers: list[tuple[str, str]]) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    for name, value in headers:
        values.setdefault(name.lower(), []).append(value)
    return {name: ", ".join(parts) for name, parts in values.items()}
