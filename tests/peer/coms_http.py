"""Just enough HTTP/1.1 and SSE, with one connection for each request."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from coms_common import Json, decode


async def read_head(reader: asyncio.StreamReader) -> tuple[list[str], dict[str, str]]:
    """The first line's words, and the headers with their names in lower case."""
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
    pairs = (line.partition(":") for line in lines)
    return first.split(" "), {name.lower(): value.strip() for name, _, value in pairs}


async def read_chunks(reader: asyncio.StreamReader, headers: dict[str, str]) -> AsyncIterator[bytes]:
    if headers.get("transfer-encoding") == "chunked":
        while size := int((await reader.readuntil(b"\r\n")).split(b";")[0], 16):
            yield (await reader.readexactly(size + 2))[:-2]
    else:
        yield await reader.readexactly(int(headers.get("content-length", 0)))


def head(first: str, headers: dict[str, str]) -> bytes:
    return "".join([f"{first}\r\n", *(f"{name}: {value}\r\n" for name, value in headers.items()), "\r\n"]).encode()


@dataclass
class Response:
    status: int
    headers: dict[str, str]
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def body(self) -> Any:
        """As text, if it is not JSON."""
        with contextlib.closing(self.writer):
            text = b"".join([chunk async for chunk in read_chunks(self.reader, self.headers)]).decode()
        try:
            return decode(text)
        except ValueError:
            return text

    async def frames(self) -> AsyncIterator[Json]:
        """Until the stream ends. Only bare LF ends a line, so a stream with CRLF gives nothing."""
        unread = b""
        with contextlib.closing(self.writer), contextlib.suppress(OSError, EOFError):
            async for chunk in read_chunks(self.reader, self.headers):
                *whole, unread = (unread + chunk).split(b"\n\n")
                for raw in map(bytes.decode, whole):
                    fields = {name: value for name, _, value in (line.partition(": ") for line in raw.split("\n"))}
                    data = decode(fields["data"]) if "data" in fields else None
                    yield {"event": fields.get("event"), "id": fields.get("id"), "data": data, "raw": raw}


async def request(method: str, url: str, headers: dict[str, str], body: bytes = b"") -> Response:
    parts = urlsplit(url)
    reader, writer = await asyncio.open_connection(parts.hostname, parts.port)
    fixed = {"Host": parts.netloc, "Content-Type": "application/json", "Content-Length": str(len(body))}
    target = parts.path + (f"?{parts.query}" if parts.query else "")
    writer.write(head(f"{method} {target} HTTP/1.1", fixed | headers) + body)
    words, received = await read_head(reader)
    return Response(int(words[1]), received, reader, writer)
