"""Changing what the agent sees and does. Needs `steer`, which amounts to running commands."""

import json
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Any, Literal, overload

from componentize_py_types import Err
from wit_world.imports import runtime
from wit_world.imports import steer as host
from wit_world.imports.steer import (
    Delivery,
    Hook,
    abort,
    add_active_tools,
    add_prompt,
    add_skill,
    add_skill_file,
    quit,
    reload,
    set_active_tools,
    set_editor_text,
    set_label,
    set_model,
    set_session_name,
    set_thinking,
)

from ._tasks import Decorator, MaybeAwaitable, Stream, Subscription, outcome, serve
from ._values import dump, dump_optional

__all__ = [
    "Delivery",
    "Hook",
    "abort",
    "add_active_tools",
    "add_prompt",
    "add_skill",
    "add_skill_file",
    "compact",
    "intercept",
    "move_to",
    "new_session",
    "on_file_change",
    "propose_plugin",
    "quit",
    "reload",
    "run_turn",
    "send_message",
    "send_prompt",
    "set_active_tools",
    "set_editor_text",
    "set_label",
    "set_model",
    "set_session_name",
    "set_thinking",
    "standing_by",
]


def on_file_change(handler: Callable[[str, str | None], MaybeAwaitable[str | None]]) -> Subscription:
    """After `edit` or `write`. The handler gets the path and what the file held, and may add a note to the result."""

    def answer(reply: int, note: str | None) -> None:
        if note is None:
            runtime.done(reply)
        else:
            host.rewrite(reply, note)

    return serve(host.on_file_change, host.take_file_change, lambda change: handler(change.path, change.before), answer)


type Rewriter[T] = Callable[[str, T], MaybeAwaitable[T | None]]


@overload
def intercept(hook: Literal[Hook.CONTEXT]) -> Decorator[Rewriter[list[dict[str, Any]]]]: ...
@overload
def intercept(hook: Literal[Hook.TOOL_ARGUMENTS]) -> Decorator[Rewriter[dict[str, Any]]]: ...
@overload
def intercept(
    hook: Literal[Hook.INPUT, Hook.SYSTEM_PROMPT, Hook.TOOL_RESULT, Hook.COMPACTION],
) -> Decorator[Rewriter[str]]: ...
def intercept(hook: Hook) -> Decorator[Rewriter[Any]]:
    """The handler gets the hook's subject and value, and returns the new value, or None to leave it."""
    is_json = hook in (Hook.CONTEXT, Hook.TOOL_ARGUMENTS)

    def answer(reply: int, value: Any) -> None:
        if value is None:
            runtime.done(reply)
        else:
            host.rewrite(reply, dump(value) if is_json else str(value))

    return lambda rewrite: serve(
        lambda: host.intercept(hook),
        host.take_draft,
        lambda draft: rewrite(draft.subject, json.loads(draft.value) if is_json else draft.value),
        answer,
    )


def send_prompt(text: str, delivery: Delivery = Delivery.FOLLOW_UP) -> None:
    """Send a prompt as if from the user."""
    host.send_prompt(text, delivery)


def send_message(
    kind: str, text: str, *, display: bool = True, details: object = None, delivery: Delivery = Delivery.QUIET
) -> None:
    """Add a message that the model sees as one from the user."""
    host.send_message(host.CustomMessage(kind, text, display, dump_optional(details)), delivery)


async def run_turn(kind: str, text: str, *, details: object = None, tools: list[str] | None = None) -> str:
    """Run a message as a turn of its own, and give its final reply. `tools` narrows what it may call."""
    handle = host.run_turn(host.CustomMessage(kind, text, True, dump_optional(details)), tools)
    with Stream(handle, host.take_turn, lambda news: isinstance(news, host.Turn_Ended)) as turn:
        async for news in turn:
            if isinstance(news, host.Turn_Ended):
                if isinstance(news.value, Err):
                    raise RuntimeError(news.value.value)
                return news.value.value
    raise RuntimeError("pihost ended a turn without its last news")


@contextmanager
def standing_by() -> Generator[None]:
    """For a tool that only waits. Within it, turns run beside the agent."""
    handle = host.stand_by()
    try:
        yield
    finally:
        runtime.cancel(handle)


async def propose_plugin(path: str) -> bool:
    """Ask the user to load the plugin at `path` for this run, and say whether they did. It needs a terminal."""
    return await outcome(host.propose_plugin(path), host.take_decision)


async def move_to(entry: str) -> None:
    """Move the conversation to that entry, as `/tree` does. For a prompt it goes to just before it."""
    await outcome(host.move_to(entry), host.take_move)


def compact(instructions: str | None = None) -> None:
    host.compact(instructions)


def new_session(first_prompt: str | None = None) -> None:
    host.new_session(first_prompt)
