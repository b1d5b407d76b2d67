"""A coms-net hub, set up by the PI_COMS_NET_ variables.

Usage: coms_hub.py original|team
"""

import asyncio
import contextlib
import hmac
import os
import secrets
import signal
import sys
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import parse_qsl, unquote, urlsplit

from coms_common import Json, decode, encode, hub_folder, now, write_by_rename
from coms_http import head, read_chunks, read_head
from coms_pools import Agent, Pools, Refusal, Stream

STREAM_HEADERS = {
    "Content-Type": "text/event-stream; charset=utf-8",
    "Cache-Control": "no-cache, no-transform",
    "X-Accel-Buffering": "no",
    "Transfer-Encoding": "chunked",
}


def parse(body: bytes) -> Json:
    try:
        value = decode(body.decode(errors="replace"))
    except ValueError as error:
        raise Refusal(400, "invalid_json") from error
    if not isinstance(value, dict):
        raise Refusal(400, "invalid_request")
    return value


class Hub:
    def __init__(self, pools: Pools, token: str) -> None:
        self.pools = pools
        self.authorization = f"Bearer {token}".encode()
        self.started_at = now()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            while True:
                (method, target, _), headers = await read_head(reader)
                body = b"".join([chunk async for chunk in read_chunks(reader, headers)])
                try:
                    status, answer = 200, await self.route(method, target, headers, body)
                except Refusal as refusal:
                    status, answer = refusal.status, refusal.body
                if isinstance(answer, Agent):
                    return await self.stream(answer, reader, writer)
                sent = {"Content-Type": "application/json", "Content-Length": str(len(encode(answer)))}
                sent |= {"WWW-Authenticate": 'Bearer realm="coms-net"'} if status == 401 else {}
                writer.write(head(f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", sent) + encode(answer))

    async def stream(self, agent: Agent, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(head("HTTP/1.1 200 OK", STREAM_HEADERS))
        stream = Stream(writer)
        self.pools.attach(agent, stream)
        print("stream for", agent.card["name"], flush=True)
        try:
            await reader.read()
        finally:
            self.pools.detach(agent, stream)

    async def route(self, method: str, target: str, headers: dict[str, str], body: bytes) -> Json | Agent:
        """An agent stands for its event stream."""
        try:
            url = urlsplit(target)
        except ValueError as error:
            raise Refusal(400, "invalid_url") from error
        pools, query = self.pools, dict(parse_qsl(url.query))
        project = query.get("project", "default")
        is_authorized = hmac.compare_digest(headers.get("authorization", "").encode(), self.authorization)
        if url.path.startswith("/v1/") and not is_authorized:
            raise Refusal(401, "unauthorized")
        match [method, *map(unquote, url.path.split("/")[1:])]:
            case ["GET", "health"]:
                return {"ok": True, "version": 1, "server_id": pools.server_id, "started_at": self.started_at}
            case ["POST", "v1", "agents", "register"]:
                return pools.register(parse(body))
            case ["GET", "v1", "events"]:
                if "session_id" not in query:
                    raise Refusal(400, "missing_session_id")
                return pools.agent(project, query["session_id"])
            case ["GET", "v1", "agents"]:
                return {"agents": pools.cards(project, query.get("include_explicit") == "true")}
            case ["POST", "v1", "agents", session, "heartbeat"]:
                return pools.heartbeat(session, parse(body))
            case ["DELETE", "v1", "agents", session]:
                pools.remove(pools.agent(project, session), "shutdown")
                return {"ok": True}
            case ["POST", "v1", "messages"]:
                return pools.send(parse(body))
            case ["GET", "v1", "messages", msg_id]:
                return pools.asked(msg_id, query).view
            case ["GET", "v1", "messages", msg_id, "await"]:
                return await pools.wait(msg_id, query)
            case ["POST", "v1", "messages", msg_id, "response"]:
                return pools.respond(msg_id, parse(body))
            case [_, "v1", "agents" | "messages", _, *_]:
                raise Refusal(405, "method_not_allowed")
        raise Refusal(404, "not_found")


async def every(period: float, chore: Callable[[], None]) -> None:
    while True:
        await asyncio.sleep(period)
        chore()


async def main(dialect: str) -> None:
    host, given = os.environ.get("PI_COMS_NET_HOST", "127.0.0.1"), os.environ.get("PI_COMS_NET_AUTH_TOKEN")
    if not given and host not in ["127.0.0.1", "::1", "localhost"]:
        sys.exit("PI_COMS_NET_AUTH_TOKEN is needed for any address but loopback")
    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in [signal.SIGINT, signal.SIGTERM]:
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)

    pools, token = Pools(is_team=dialect == "team"), given or secrets.token_hex(32)
    hub, project = Hub(pools, token), os.environ.get("PI_COMS_NET_PROJECT", "default")
    server = await asyncio.start_server(hub.serve, host, int(os.environ.get("PI_COMS_NET_PORT", 0)))
    port = server.sockets[0].getsockname()[1]
    url = f"http://{'127.0.0.1' if host in ['0.0.0.0', '::'] else host}:{port}"
    public, secret = hub_folder(project) / "server.json", hub_folder(project) / "server.secret.json"
    if not given:
        write_by_rename(secret, {"token": token})
        secret.chmod(0o600)
    record = {"version": 1, "project": project, "pid": os.getpid(), "host": host, "port": port, "local_url": url}
    record |= {"public_url": os.environ.get("PI_COMS_NET_PUBLIC_URL", url)}
    write_by_rename(public, record | {"started_at": hub.started_at, "server_id": pools.server_id})
    chores = [(5, pools.notice_silence), (10, pools.expire_messages), (15, pools.ping)]
    timers = [asyncio.create_task(every(*chore)) for chore in chores]

    if await signals.get() == signal.SIGINT and pools.is_team:
        for agent in pools.everyone():
            agent.tell("server_shutdown", agent.fields("project") | {"reason": "operator_sigint"})
        await asyncio.sleep(0.15)
    for timer in timers:
        timer.cancel()
    public.unlink(missing_ok=True)
    secret.unlink(missing_ok=True)
    for agent in pools.everyone():
        pools.announce_leaving(agent, "shutdown")
    for agent in pools.everyone():
        if agent.stream:
            agent.stream.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
