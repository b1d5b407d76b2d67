"""Single requests, as no well-behaved peer would have to make them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

from coms_common import Json, encode
from coms_http import Response, request
from coms_sockets import read_line


class Probe:
    def __init__(self, options: Json) -> None:
        self.url, self.token = options.get("url"), options.get("token")
        self.streams: list[tuple[Response, AsyncIterator[Json]]] = []
        self.waiting: list[asyncio.Task[Json]] = []
        self.held: list[asyncio.StreamWriter] = []

    async def start(self) -> Json:
        return {}

    async def stop(self) -> None:
        for writer in self.held:
            writer.close()

    async def do_request(
        self, method: str, path: str, body: Any = None, text: str = "", headers: dict[str, str] | None = None
    ) -> Json:
        """`text` is sent as it is, and `headers` take the token's place. An event stream stays open and unread."""
        sent = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        response = await request(method, f"{self.url}{path}", sent, text.encode() if body is None else encode(body))
        answer: Json = {"status": response.status, "headers": response.headers}
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            return answer | {"body": await response.body()}
        self.streams.append((response, response.frames()))
        return answer | {"stream": len(self.streams) - 1}

    async def do_begin(self, path: str) -> int:
        """Starts a GET, for `finish` to wait for."""
        self.waiting.append(asyncio.create_task(self.do_request("GET", path)))
        return len(self.waiting) - 1

    async def do_finish(self, begun: int) -> Json:
        return await self.waiting[begun]

    async def do_frame(self, stream: int) -> Json | None:
        """Null once the stream has ended."""
        return await anext(self.streams[stream][1], None)

    async def do_close(self, stream: int) -> None:
        self.streams[stream][0].writer.close()

    async def do_exchange(self, endpoint: str, text: str, split_at: int = 0) -> Any:
        """Writes to a Unix socket, with a pause after `split_at` bytes, and gives the line that comes back."""
        reader, writer = await asyncio.open_unix_connection(endpoint)
        with contextlib.closing(writer):
            writer.write(text.encode()[:split_at])
            await asyncio.sleep(0.05 if split_at else 0)
            writer.write(text.encode()[split_at:])
            return await read_line(reader)

    async def do_stall(self, endpoint: str, text: str) -> None:
        """Writes to a Unix socket, and then neither reads nor closes."""
        _, writer = await asyncio.open_unix_connection(endpoint)
        writer.write(text.encode())
        self.held.append(writer)
