"""A coms peer: a Unix socket, and an entry in the registry."""

import asyncio
import contextlib
import os
from pathlib import Path
from typing import Any

from coms_common import (
    Json,
    ToolError,
    decode,
    encode,
    free_name,
    identity,
    is_number,
    next_hops,
    now,
    read_object,
    reply_to,
    seconds,
    setting,
    ulid,
    write_by_rename,
)

MAX_LINE_UNITS = 65_536
REQUIRED_STRINGS = ["type", "msg_id", "sender_session", "sender_endpoint"]


async def read_line(reader: asyncio.StreamReader) -> Any:
    """Each chunk is decoded alone, so a character that is split between two is corrupted."""
    text = ""
    while "\n" not in text:
        chunk = await reader.read(65_536)
        if not chunk:
            raise ConnectionError("closed before a whole line")
        text += chunk.decode(errors="replace")
        if len(text.encode("utf-16-le")) // 2 > MAX_LINE_UNITS:
            raise ValueError("line too long")
    return decode(text.partition("\n")[0])


def is_running(pid: Any) -> bool:
    if not isinstance(pid, int) or pid <= 0:
        return False
    try:
        os.kill(pid, 0)
    except PermissionError:
        return True
    except (OSError, OverflowError):
        return False
    return True


class SocketPeer:
    def __init__(self, options: Json) -> None:
        self.me = identity(options)
        self.project = options.get("project", "default")
        self.root = Path(os.environ.get("PI_COMS_DIR") or Path.home() / ".pi/coms")
        self.endpoint = self.root / "sockets" / f"{self.me['session_id']}.sock"
        self.max_hops = setting("PI_COMS_MAX_HOPS", 5)
        self.open_prompts: dict[str, Json] = {}
        self.arrivals: asyncio.Queue[Json] = asyncio.Queue()
        self.pending: dict[str, asyncio.Future[Json]] = {}
        self.orphans: list[str] = []

    async def start(self) -> Json:
        self.endpoint.parent.mkdir(parents=True, exist_ok=True)
        self.root.chmod(0o700)
        self.server = await asyncio.start_unix_server(self._serve, self.endpoint)
        self.me["name"] = free_name(self.me["name"], {entry["name"] for entry in self._entries(self.project)})
        self.file = self.root / "projects" / self.project / "agents" / f"{self.me['name']}.json"
        write_by_rename(self.file, self._entry())
        self.rewriter = asyncio.create_task(self._keep_rewriting())
        return self._entry()

    async def stop(self) -> None:
        self.file.unlink(missing_ok=True)
        self.endpoint.unlink(missing_ok=True)

    async def do_list(self, project: str | None = None, include_explicit: bool = False) -> list[Json]:
        """Each other peer's entry, with its `card`, which is null if it cannot be reached."""
        found = []
        for entry in self._entries(project or self.project):
            if entry["session_id"] != self.me["session_id"] and (include_explicit or not entry.get("explicit")):
                try:
                    card = (await self._exchange(entry["endpoint"], "ping", ulid(), 0, {})).get("agent_card")
                except ToolError:
                    card = None
                found.append({**entry, "card": card})
        return found

    async def do_send(
        self, target: str, prompt: str, conversation_id: str | None = None, response_schema: Any = None
    ) -> Json:
        entry, hops, msg_id = self._find(target), next_hops(self.open_prompts, self.max_hops), ulid()
        fields = {"prompt": prompt, "sender_name": self.me["name"], "sender_cwd": self.me["cwd"]}
        fields |= {"conversation_id": conversation_id, "response_schema": response_schema}
        await self._exchange(entry["endpoint"], "prompt", msg_id, hops, fields)
        # Only now, so a response that overtakes the ack is dropped.
        loop = asyncio.get_running_loop()
        self.pending[msg_id] = loop.create_future()
        loop.call_later(seconds("PI_COMS_TIMEOUT_MS", 1_800_000), self._settle, msg_id, None, "timeout")
        return {"target": entry["name"], "msg_id": msg_id, "hops": hops}

    async def do_get(self, msg_id: str) -> Json:
        return self._reply(msg_id).result() if self._reply(msg_id).done() else {"status": "pending"}

    async def do_await(self, msg_id: str, timeout_ms: int = 1_800_000) -> Json:
        done, _ = await asyncio.wait([self._reply(msg_id)], timeout=timeout_ms / 1000)
        return done.pop().result() if done else {"status": "timeout", "response": None, "error": "timeout"}

    async def do_inbound(self) -> Json:
        return await self.arrivals.get()

    async def do_answer(self, msg_id: str, text: str) -> Json:
        prompt = self.open_prompts.pop(msg_id)
        return await self._exchange(prompt["sender_endpoint"], "response", msg_id, 0, reply_to(prompt, text))

    async def do_orphans(self) -> list[str]:
        return self.orphans

    def _entry(self) -> Json:
        return {**self.me, "pid": os.getpid(), "endpoint": str(self.endpoint), "started_at": now(), "version": 1}

    def _load(self) -> Json:
        return {"context_used_pct": 12, "queue_depth": len(self.open_prompts)}

    async def _keep_rewriting(self) -> None:
        while True:
            await asyncio.sleep(30)
            write_by_rename(self.file, {**self._entry(), **self._load(), "heartbeat_at": now()})

    def _entries(self, project: str) -> list[Json]:
        """Deletes those whose process is gone."""
        alive = []
        for file in sorted((self.root / "projects").glob(f"{project}/agents/*.json")):
            entry = read_object(file)
            if not isinstance(entry.get("session_id"), str):
                continue
            if is_running(entry.get("pid")):
                alive.append(entry)
            else:
                file.unlink(missing_ok=True)
        return alive

    def _find(self, target: str) -> Json:
        for project, key in [(self.project, "name"), ("*", "session_id"), ("*", "name")]:
            for entry in self._entries(project):
                if entry.get(key) == target:
                    return entry
        raise ToolError(f"no live agent matches {target}")

    def _reply(self, msg_id: str) -> asyncio.Future[Json]:
        if msg_id not in self.pending:
            raise ToolError("unknown msg_id")
        return self.pending[msg_id]

    def _settle(self, msg_id: str, response: Any, error: Any) -> None:
        if msg_id not in self.pending:
            self.orphans.append(msg_id)
        elif not self.pending[msg_id].done():
            status = "complete" if error is None else "error"
            self.pending[msg_id].set_result({"status": status, "response": response, "error": error})

    async def _exchange(self, endpoint: str, kind: str, msg_id: str, hops: int, fields: Json) -> Json:
        sender = {"sender_session": self.me["session_id"], "sender_endpoint": str(self.endpoint)}
        request = {"type": kind, "msg_id": msg_id, **sender, "hops": hops, "timestamp": now(), **fields}
        try:
            reader, writer = await asyncio.open_unix_connection(endpoint)
            with contextlib.closing(writer):
                writer.write(encode(request) + b"\n")
                answer: Json = await read_line(reader)
        except (OSError, ValueError) as error:
            raise ToolError(str(error)) from error
        if answer.get("type") == "nack":
            raise ToolError(answer.get("error"))
        return answer

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            try:
                request = await read_line(reader)
            except ValueError:
                request = None
            writer.write(encode(self._answer(request if isinstance(request, dict) else {})) + b"\n")

    def _answer(self, request: Json) -> Json:
        msg_id = request["msg_id"] if isinstance(request.get("msg_id"), str) else ""
        refusal = {"type": "nack", "msg_id": msg_id}
        if not all(isinstance(request.get(key), str) for key in REQUIRED_STRINGS):
            return {**refusal, "error": "malformed envelope"}
        match request["type"]:
            case "ping":
                card = {key: self.me[key] for key in ["name", "purpose", "model", "color"]}
                return {"type": "pong", "msg_id": msg_id, "agent_card": card | self._load()}
            case "prompt" if not is_number(request.get("hops")) or request["hops"] >= self.max_hops:
                return {**refusal, "error": "hops exceeded"}
            case "prompt":
                self.open_prompts[msg_id] = request
                self.arrivals.put_nowait(request)
            case "response":
                self._settle(msg_id, request.get("response"), request.get("error"))
            case _:
                return {**refusal, "error": "unknown type"}
        return {"type": "ack", "msg_id": msg_id}
