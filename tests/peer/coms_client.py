"""A coms-net client, in the original dialect or pi-team's."""

import asyncio
import contextlib
import os
import stat
from collections import defaultdict
from typing import Any
from urllib.parse import quote, urlencode

from coms_common import (
    Json,
    ToolError,
    encode,
    hub_folder,
    identity,
    next_hops,
    read_object,
    reply_to,
    seconds,
    setting,
)
from coms_http import request

FAILURES = (ToolError, OSError, EOFError)
TYPES: dict[str, type | tuple[type, ...]] = {
    "object": dict,
    "array": list,
    "string": str,
    "number": (int, float),
    "integer": int,
    "boolean": bool,
    "null": type(None),
}


def schema_miss(value: Any, schema: Json) -> str | None:
    """Goes by `type`, `required` and `properties` alone."""
    if not isinstance(value, TYPES.get(schema.get("type", ""), object)):
        return f"expected {schema['type']}"
    if not isinstance(value, dict):
        return None
    misses = [f"missing {key}" for key in schema.get("required", []) if key not in value]
    inner = (schema_miss(value[key], part) for key, part in schema.get("properties", {}).items() if key in value)
    return next(filter(None, [*misses, *inner]), None)


def stored_token(project: str) -> str | None:
    file = hub_folder(project) / "server.secret.json"
    return read_object(file).get("token") if file.exists() and stat.S_IMODE(file.stat().st_mode) == 0o600 else None


class HubClient:
    def __init__(self, options: Json) -> None:
        self.me = identity(options)
        self.project = options.get("project", "default")
        self.is_team = options.get("dialect") == "team"
        # The files are read once, so a hub that restarts with another port or token is never found again.
        url = options.get("server_url") or os.environ.get("PI_COMS_NET_SERVER_URL")
        self.url = url or read_object(hub_folder(self.project) / "server.json").get("local_url")
        self.token = options.get("auth_token") or os.environ.get("PI_COMS_NET_AUTH_TOKEN") or stored_token(self.project)
        self.headers = {"Authorization": f"Bearer {self.token}"}
        self.path = f"/v1/agents/{self.me['session_id']}"
        self.open_prompts: dict[str, Json] = {}
        self.events: defaultdict[str, asyncio.Queue[Json]] = defaultdict(asyncio.Queue)
        self.replies: defaultdict[str, asyncio.Future[Json]] = defaultdict(asyncio.Future)
        self.tasks: list[asyncio.Task[None]] = []
        self.ended = asyncio.Event()

    async def start(self) -> Json:
        if not self.url or not self.token:
            raise ToolError("no server URL" if not self.url else "no auth token")
        await self._call("GET", "/health")
        registered = await self._register()
        self.tasks = [asyncio.create_task(self._listen(registered["sse_url"])), asyncio.create_task(self._beat())]
        return {**registered["agent"], "pool": (await self.do_event("pool_snapshot"))["agents"]}

    async def stop(self) -> None:
        for task in self.tasks:
            task.cancel()
        with contextlib.suppress(*FAILURES):
            await self._call("DELETE", f"{self.path}?project={quote(self.project)}", patience=2)

    async def do_list(self, project: str | None = None, include_explicit: bool = False) -> list[Json]:
        query = urlencode({"project": project or self.project, "include_explicit": str(include_explicit).lower()})
        cards = (await self._call("GET", f"/v1/agents?{query}"))["agents"]
        return [card for card in cards if card["session_id"] != self.me["session_id"]]

    async def do_send(
        self, target: str, prompt: str, conversation_id: str | None = None, response_schema: Any = None
    ) -> Json:
        hops = next_hops(self.open_prompts, setting("PI_COMS_NET_MAX_HOPS", 5))
        body = {"project": self.project, "sender_session": self.me["session_id"], "prompt": prompt, "hops": hops}
        body |= {"target": target, "target_session": None}
        body |= {"conversation_id": conversation_id, "response_schema": response_schema}
        sent = await self._call("POST", "/v1/messages", body)
        return {"target": target, "msg_id": sent["msg_id"], "hops": hops}

    async def do_get(self, msg_id: str) -> Json:
        return self.replies[msg_id].result() if self.replies[msg_id].done() else await self._view(msg_id, {})

    async def do_await(self, msg_id: str, timeout_ms: int = 1_800_000) -> Json:
        if self.replies[msg_id].done():
            return self.replies[msg_id].result()
        asking = asyncio.create_task(self._view(f"{msg_id}/await", {"timeout_ms": timeout_ms}))
        done, _ = await asyncio.wait([asking, self.replies[msg_id]], return_when=asyncio.FIRST_COMPLETED)
        asking.cancel()
        return done.pop().result()

    async def do_event(self, name: str) -> Json:
        """The next event of that name."""
        return await self.events[name].get()

    async def do_inbound(self) -> Json:
        return await self.do_event("prompt")

    async def do_answer(self, msg_id: str, text: str) -> Json:
        prompt = self.open_prompts.pop(msg_id)
        reply, schema = reply_to(prompt, text), prompt.get("response_schema")
        if self.is_team and schema and not reply["error"] and (miss := schema_miss(reply["response"], schema)):
            reply = {"response": None, "error": f"response did not match schema: {miss}"}
        body = {"project": self.project, "responder_session": self.me["session_id"], **reply}
        return await self._call("POST", f"/v1/messages/{msg_id}/response", body)

    async def do_ended(self) -> None:
        """Waits until the hub has ended the session."""
        await self.ended.wait()

    async def _call(self, method: str, path: str, body: Json | None = None, patience: float | None = 10) -> Json:
        async with asyncio.timeout(patience):
            response = await request(method, f"{self.url}{path}", self.headers, encode(body) if body else b"")
            answer = await response.body()
        if response.status != 200 or not isinstance(answer, dict):
            raise ToolError(f"{response.status} {answer.get('error') if isinstance(answer, dict) else answer}")
        return answer

    async def _view(self, path: str, query: Json) -> Json:
        if self.is_team:
            query |= {"project": self.project, "sender_session": self.me["session_id"]}
        view = await self._call("GET", f"/v1/messages/{path}?{urlencode(query)}", patience=None)
        return {key: view[key] for key in ["status", "response", "error"]}

    async def _register(self) -> Json:
        registered = await self._call("POST", "/v1/agents/register", {"project": self.project, **self.me})
        self.me["name"] = registered["agent"]["name"]
        return registered

    async def _beat(self) -> None:
        """It ignores both the interval that the hub asks for and a 404."""
        while True:
            await asyncio.sleep(seconds("PI_COMS_NET_HEARTBEAT_MS", 10_000))
            body = {"project": self.project, "context_used_pct": 12, "queue_depth": len(self.open_prompts)}
            with contextlib.suppress(*FAILURES):
                await self._call("POST", f"{self.path}/heartbeat", body | {"model": self.me["model"]}, patience=5)

    async def _listen(self, sse_url: str | None) -> None:
        pause = 0.5
        while not self.ended.is_set():
            with contextlib.suppress(*FAILURES):
                sse_url = sse_url or (await self._register())["sse_url"]
                async for frame in (await request("GET", f"{self.url}{sse_url}", self.headers)).frames():
                    pause = 0.5
                    if frame["event"]:
                        self._take(frame["event"], frame["data"])
            await asyncio.sleep(pause)
            sse_url, pause = None, min(pause * 2, 10)

    def _take(self, event: str, data: Json) -> None:
        if event == "prompt":
            self.open_prompts[data["msg_id"]] = data
        elif event == "response" and not self.replies[data["msg_id"]].done():
            self.replies[data["msg_id"]].set_result({key: data[key] for key in ["status", "response", "error"]})
        elif event == "server_shutdown" and self.is_team and setting("PI_COMS_NET_EXIT_ON_SERVER_SHUTDOWN", 1):
            self.ended.set()
        self.events[event].put_nowait(data)
