"""The hub's agents and messages, apart from HTTP."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from coms_common import Json, encode, free_name, is_number, now, seconds, setting, ulid

UPDATED = ["session_id", "name", "context_used_pct", "queue_depth", "model", "status"]


class Refusal(Exception):
    def __init__(self, status: int, code: str, /, **details: Any) -> None:
        self.status = status
        self.body = {"ok": False, "error": code} | ({"details": details} if details else {})


def require_strings(body: Json, *keys: str) -> None:
    if not all(isinstance(body.get(key), str) for key in keys):
        raise Refusal(400, "invalid_request")


class Stream:
    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self.writer = writer
        self.last_id = 0

    def write(self, frame: bytes) -> None:
        """An empty one ends the body."""
        if not self.writer.is_closing():
            self.writer.write(b"%x\r\n%b\r\n" % (len(frame), frame))

    def close(self) -> None:
        self.write(b"")
        self.writer.close()


@dataclass
class Agent:
    card: Json
    stream: Stream | None = None
    seen: float = 0
    seen_at: str = ""

    def tell(self, event: str, data: Json) -> None:
        if self.stream:
            self.stream.last_id += 1
            self.stream.write(f"event: {event}\nid: {self.stream.last_id}\ndata: ".encode() + encode(data) + b"\n\n")

    def note_life(self) -> None:
        self.seen, self.seen_at = time.monotonic(), now()

    def fields(self, *keys: str) -> Json:
        return {key: self.card[key] for key in keys}


@dataclass
class Message:
    project: str
    sender: str
    target: str
    view: Json
    changed: float = field(default_factory=time.monotonic)
    final: asyncio.Event = field(default_factory=asyncio.Event)


class Pools:
    def __init__(self, is_team: bool) -> None:
        self.is_team = is_team
        self.server_id = ulid()
        self.ttl = seconds("PI_COMS_NET_MESSAGE_TTL_MS", 1_800_000)
        self.projects: dict[str, dict[str, Agent]] = {}
        self.messages: dict[str, Message] = {}

    def everyone(self) -> list[Agent]:
        return [agent for pool in self.projects.values() for agent in pool.values()]

    def agent(self, project: str, session: str) -> Agent:
        if session not in self.projects.get(project, {}):
            raise Refusal(404, "agent_not_found")
        return self.projects[project][session]

    def cards(self, project: str, include_explicit: bool) -> list[Json]:
        pool = self.projects.get(project, {}).values()
        return [agent.card for agent in pool if include_explicit or not agent.card["explicit"]]

    def tell_others(self, agent: Agent, event: str, data: Json) -> None:
        for other in self.projects[agent.card["project"]].values():
            if other is not agent:
                other.tell(event, agent.fields("project") | data)

    def register(self, body: Json) -> Json:
        require_strings(body, "project", "session_id", "name")
        project, session = body["project"] or "default", body["session_id"]
        pool = self.projects.setdefault(project, {})
        taken = {other.card["name"] for key, other in pool.items() if key != session}
        agent = pool.setdefault(session, Agent({"started_at": now(), "context_used_pct": 0, "queue_depth": 0}))
        defaults = {"purpose": "", "model": "unknown", "color": "#888888", "cwd": "", "explicit": False}
        agent.card |= {key: body.get(key) or default for key, default in defaults.items()}
        agent.card |= {"provider": body["provider"]} if body.get("provider") else {}
        agent.card |= {"session_id": session, "project": project, "status": "online"}
        agent.card["name"] = free_name(body["name"] or "agent", taken)
        agent.note_life()
        self.tell_others(agent, "agent_joined", {"agent": agent.card})
        return {
            "ok": True,
            "agent": agent.card,
            "heartbeat_interval_ms": setting("PI_COMS_NET_HEARTBEAT_MS", 10_000),
            "sse_url": f"/v1/events?project={quote(project, safe='')}&session_id={quote(session, safe='')}",
        }

    def attach(self, agent: Agent, stream: Stream) -> None:
        """What was queued while it had no stream is never delivered."""
        if agent.stream:
            agent.stream.close()
        agent.stream = stream
        agent.tell("hello", {"server_time": now(), "server_id": self.server_id})
        others = [card for card in self.cards(agent.card["project"], include_explicit=False) if card is not agent.card]
        agent.tell("pool_snapshot", agent.fields("project") | {"agents": others})

    def detach(self, agent: Agent, stream: Stream) -> None:
        if agent.stream is stream:
            agent.stream = None
            self.announce_leaving(agent, "connection_closed")

    def announce_leaving(self, agent: Agent, reason: str) -> None:
        self.tell_others(agent, "agent_left", agent.fields("session_id", "name") | {"reason": reason})

    def remove(self, agent: Agent, reason: str) -> None:
        self.announce_leaving(agent, reason)
        del self.projects[agent.card["project"]][agent.card["session_id"]]
        if agent.stream:
            agent.stream.close()
            agent.stream = None

    def heartbeat(self, session: str, body: Json) -> Json:
        agent = self.agent(body.get("project") or "default", session)
        before = agent.fields(*UPDATED)
        agent.card |= {key: body[key] for key in ["context_used_pct", "queue_depth"] if is_number(body.get(key))}
        agent.card |= {"model": body.get("model") or before["model"], "status": body.get("status") or "online"}
        agent.note_life()
        if agent.fields(*UPDATED) != before:
            self.tell_others(agent, "agent_updated", {"agent": agent.fields(*UPDATED)})
        return {"ok": True}

    def send(self, body: Json) -> Json:
        require_strings(body, "sender_session", "prompt")
        project, hops = body.get("project") or "default", body["hops"] if is_number(body.get("hops")) else 0
        if project not in self.projects:
            raise Refusal(404, "agent_not_found")
        if not (sender := self.projects[project].get(body["sender_session"])):
            raise Refusal(404, "sender_not_registered")
        if hops >= (max_hops := setting("PI_COMS_NET_MAX_HOPS", 5)):
            raise Refusal(409, "hop_limit_exceeded", hops=hops, max_hops=max_hops)
        target = self._target(self.projects[project], body)
        session, msg_id = target.card["session_id"], ulid()
        unanswered = [message for message in self.messages.values() if not message.final.is_set()]
        depth = sum((message.project, message.target) == (project, session) for message in unanswered)
        if depth >= (max_inbox := setting("PI_COMS_NET_MAX_INBOX", 100)):
            raise Refusal(429, "inbox_full", depth=depth, max_inbox=max_inbox)

        view = {"msg_id": msg_id, "status": "queued", "response": None, "error": None}
        self.messages[msg_id] = Message(project, body["sender_session"], session, view)
        sender.tell("message_status", {"msg_id": msg_id, "status": "queued"})
        if target.stream:
            prompt = {key: body.get(key) for key in ["prompt", "conversation_id", "response_schema"]}
            prompt |= {"msg_id": msg_id, "project": project, "hops": hops}
            target.tell("prompt", prompt | {"sender": sender.fields("session_id", "name", "cwd")})
            view["status"] = "delivered"
            sender.tell("message_status", {"msg_id": msg_id, "status": "delivered"})
        return {"ok": True, "msg_id": msg_id, "status": view["status"], "target_session": session}

    def _target(self, pool: dict[str, Agent], body: Json) -> Agent:
        if session := body.get("target_session"):
            if session not in pool:
                raise Refusal(404, "target_not_found")
            return pool[session]
        if not (wanted := str(body.get("target") or "").strip()):
            raise Refusal(400, "missing_target")
        named = [wanted] if wanted in pool else [key for key, agent in pool.items() if agent.card["name"] == wanted]
        if len(named) > 1:
            raise Refusal(409, "ambiguous_target", target=wanted, candidates=named)
        if not named:
            raise Refusal(404, "target_not_found", target=wanted)
        return pool[named[0]]

    def _message(self, msg_id: str, project: str | None) -> Message:
        if self.is_team and not project:
            raise Refusal(400, "missing_project")
        if msg_id not in self.messages or (self.is_team and self.messages[msg_id].project != project):
            raise Refusal(404, "message_not_found")
        return self.messages[msg_id]

    def asked(self, msg_id: str, query: dict[str, str]) -> Message:
        if self.is_team and query.get("project") and not query.get("sender_session"):
            raise Refusal(400, "missing_sender_session")
        message = self._message(msg_id, query.get("project"))
        if self.is_team and message.sender != query["sender_session"]:
            raise Refusal(403, "not_sender")
        return message

    async def wait(self, msg_id: str, query: dict[str, str]) -> Json:
        message = self.asked(msg_id, query)
        try:
            async with asyncio.timeout(min(int(query.get("timeout_ms", 30_000)) / 1000, self.ttl)):
                await message.final.wait()
        except TimeoutError:
            return {"msg_id": msg_id, "status": "timeout", "response": None, "error": "timeout"}
        return message.view

    def respond(self, msg_id: str, body: Json) -> Json:
        message = self._message(msg_id, body.get("project"))
        if body.get("responder_session") != message.target:
            raise Refusal(403, "not_target")
        if message.final.is_set():
            raise Refusal(409, "already_terminal", status=message.view["status"])
        status = "complete" if body.get("error") is None else "error"
        message.view |= {"status": status, "response": body.get("response"), "error": body.get("error")}
        message.changed = time.monotonic()
        message.final.set()
        pool = self.projects[message.project]
        if sender := pool.get(message.sender):
            name = pool[message.target].card["name"] if message.target in pool else "unknown"
            responder = {"session_id": message.target, "name": name}
            sender.tell("response", message.view | {"project": message.project, "responder": responder})
            sender.tell("message_status", {"msg_id": msg_id, "status": status})
        return {"ok": True}

    def expire_messages(self) -> None:
        for msg_id, message in list(self.messages.items()):
            if time.monotonic() - message.changed > self.ttl:
                message.view |= {"status": "error", "error": "expired"}
                message.final.set()
                del self.messages[msg_id]

    def notice_silence(self) -> None:
        for agent in self.everyone():
            silence = time.monotonic() - agent.seen
            if silence > seconds("PI_COMS_NET_OFFLINE_AFTER_MS", 60_000):
                self.remove(agent, "stale")
            elif silence > seconds("PI_COMS_NET_STALE_AFTER_MS", 30_000) and agent.card["status"] != "stale":
                agent.card["status"] = "stale"
                self.tell_others(
                    agent, "agent_stale", agent.fields("session_id", "name") | {"last_seen_at": agent.seen_at}
                )

    def ping(self) -> None:
        for agent in self.everyone():
            if agent.stream:
                agent.stream.write(f": ping {now()}\n\n".encode())
