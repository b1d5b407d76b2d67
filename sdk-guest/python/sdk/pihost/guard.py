"""Judging prompts and tool calls. Needs `restrict`. A guard returns None to allow, and blocks if it raises."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from wit_world.imports import guard as host
from wit_world.imports import runtime
from wit_world.imports.guard import (
    Access,
    Action,
    Command,
    Doubt,
    DoubtKind,
    Effects,
    GitWriters,
    WriteLimit,
    beyond_limit,
    describe,
    exempt,
    limit_writes,
    narrow_tools,
)

from ._tasks import MaybeAwaitable, Subscription, once, resolve, serve, spawn

__all__ = [
    "Access",
    "Action",
    "Ask",
    "Block",
    "Command",
    "Doubt",
    "DoubtKind",
    "Effects",
    "GitWriters",
    "ToolCall",
    "WriteLimit",
    "beyond_limit",
    "confine",
    "describe",
    "exempt",
    "limit_writes",
    "narrow_tools",
    "on_main_tool_call",
    "on_prompt",
    "on_session_change",
    "on_tool_call",
]


@dataclass
class ToolCall:
    tool: str
    arguments: dict[str, Any]
    effects: Effects


@dataclass
class Block:
    reason: str
    end_run: bool = False


@dataclass
class Ask:
    """Has the host ask the user, showing `reason`. Silence means no, as does having nobody to ask."""

    reason: str
    refusal: str | None = None
    """What the model is told on a no. It defaults to `reason`."""
    end_run: bool = False
    on_outcome: Callable[[bool], object] = lambda _: None


def _answer(reply: int, verdict: Block | Ask | None) -> None:
    if verdict is None:
        runtime.done(reply)
        return
    then = host.Then.END_RUN if verdict.end_run else host.Then.GO_ON
    if isinstance(verdict, Block):
        host.block(reply, verdict.reason, then)
    else:
        spawn(_follow(host.question(reply, verdict.reason, verdict.refusal or verdict.reason, then), verdict))


async def _follow(question: int, verdict: Ask) -> None:
    await resolve(verdict.on_outcome(bool(await once(question, host.take_outcome))))


type Judge = Callable[[ToolCall], MaybeAwaitable[Block | Ask | None]]


def _judge_calls(start: Callable[[], int], judge: Judge) -> Subscription:
    def run(call: host.ToolCall) -> MaybeAwaitable[Block | Ask | None]:
        return judge(ToolCall(call.tool, json.loads(call.arguments), call.effects))

    return serve(start, host.take_tool_call, run, _answer)


def on_tool_call(judge: Judge) -> Subscription:
    """Every call, by the main agent or any child."""
    return _judge_calls(host.on_tool_call, judge)


def on_main_tool_call(judge: Judge) -> Subscription:
    """The main agent's calls alone, for a rule about how it works that would only stall a child."""
    return _judge_calls(host.on_main_tool_call, judge)


def on_prompt(judge: Callable[[str], MaybeAwaitable[Block | None]]) -> Subscription:
    return serve(host.on_prompt, host.take_prompt, lambda prompt: judge(prompt.text), _answer)


def on_session_change(judge: Callable[[str], MaybeAwaitable[Block | None]]) -> Subscription:
    """Before the session is replaced."""
    return serve(host.on_session_change, host.take_prompt, lambda prompt: judge(prompt.text), _answer)


def confine(hidden: Iterable[str], *, exceptions: Iterable[str] = ()) -> None:
    """Hide the files that match these absolute patterns from the file tools, commands and plugins."""
    host.confine(host.Policy(list(hidden), list(exceptions)))
