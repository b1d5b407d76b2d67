"""Turns the host's handles and wakes into awaitables, async iterators and one task per request."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextvars import ContextVar
from typing import Any, Protocol, Self

from componentize_py_types import Err, Ok
from wit_world.imports import runtime
from wit_world.imports.types import Error

from ._errors import HostError, describe, report
from ._loop import Loop

type MaybeAwaitable[T] = T | Awaitable[T]
type Decorator[Handler] = Callable[[Handler], Subscription]
type Take[T] = Callable[[int], T | None]


class Request(Protocol):
    reply: int


loop = Loop()  # type: ignore[abstract]
wake = loop.wake

_at_init: list[Callable[[], object]] | None = []
_reply: ContextVar[int] = ContextVar("reply")
# asyncio itself holds tasks only weakly.
_tasks: set[asyncio.Task[None]] = set()


def init() -> None:
    global _at_init
    asyncio._set_running_loop(loop)
    steps, _at_init = _at_init or [], None
    for step in steps:
        step()
    loop.run_ready()


def when_started(step: Callable[[], object]) -> None:
    """Run `step` now or, while the plugin is being built and has no host, once it starts."""
    if _at_init is None:
        step()
    else:
        _at_init.append(step)


def current_reply() -> int:
    """The request that the running task, or the one that started it, is to answer."""
    try:
        return _reply.get()
    except LookupError:
        raise RuntimeError("this can be done only within a tool or a command") from None


async def resolve[T](value: MaybeAwaitable[T]) -> T:
    return await value if inspect.isawaitable(value) else value


def spawn(work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
    """Run `work` in the background. If it raises, the user is told."""

    async def run() -> None:
        try:
            await work
        except (Exception, SystemExit) as error:
            report(describe(error))

    task = loop.create_task(run())
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


def dispatch(result: object) -> None:
    """Give the rest of an `async` handler a task of its own."""
    if inspect.isawaitable(result):
        spawn(resolve(result))


class Subscription:
    """Something that lasts until it is cancelled: a tool, command, hook, timer or watch."""

    def __init__(self, start: Callable[[], int], on_wake: Callable[[int], object]) -> None:
        self._handle = 0

        def begin() -> None:
            self._handle = start()
            loop.listen(self._handle, lambda: dispatch(on_wake(self._handle)))

        when_started(begin)

    def cancel(self) -> None:
        when_started(lambda: loop.cancel(self._handle))


def subscribe[T](start: Callable[[], int], take: Take[T], handler: Callable[[T], object]) -> Subscription:
    def on_wake(handle: int) -> object:
        payload = take(handle)
        return None if payload is None else handler(payload)

    return Subscription(start, on_wake)


def serve[R: Request](
    start: Callable[[], int],
    take: Take[R],
    handler: Callable[[R], object],
    answer: Callable[[int, Any], None] = lambda reply, _: runtime.done(reply),
) -> Subscription:
    """Run `handler` for each request, then `answer` with its result. If the host gives up, the task is cancelled."""

    async def run(request: R) -> None:
        reply, task, is_open = request.reply, asyncio.current_task(), True

        def give_up() -> None:
            nonlocal is_open
            is_open = False
            if task:
                task.cancel()

        _reply.set(reply)
        loop.listen(reply, give_up)
        try:
            result = await resolve(handler(request))
            if is_open:
                answer(reply, result)
        except BaseException as error:
            # Whatever ends the task, the host must not be left waiting.
            if is_open:
                runtime.fail(reply, describe(error))
        finally:
            loop.forget(reply)

    return subscribe(start, take, run)


class Stream[T]:
    """An operation's payloads, in order. Leaving `with` stops the operation."""

    def __init__(self, handle: int, take: Take[T], is_last: Callable[[T], bool]) -> None:
        self.handle = handle
        self._queue: asyncio.Queue[T | None] = asyncio.Queue()

        def on_wake() -> None:
            payload = take(handle)
            self._queue.put_nowait(payload)
            if payload is None or is_last(payload):
                loop.forget(handle)
                self.close()

        loop.listen(handle, on_wake)

    def close(self) -> None:
        loop.cancel(self.handle)
        self._queue.put_nowait(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def next(self) -> T | None:
        """None once there is no more."""
        payload = await self._queue.get()
        if payload is None:
            self._queue.put_nowait(None)
        return payload

    async def __aiter__(self) -> AsyncIterator[T]:
        while (payload := await self.next()) is not None:
            yield payload


async def once[T](handle: int, take: Take[T]) -> T | None:
    """The only payload of an operation. Cancelling the task stops the operation."""
    with Stream(handle, take, lambda _: True) as stream:
        return await stream.next()


async def outcome[T](handle: int, take: Take[Ok[T] | Err[Error]]) -> T:
    """As `once`, for an operation that may fail."""
    result = required(await once(handle, take))
    if isinstance(result, Err):
        raise HostError(result.value)
    return result.value


def required[T](payload: T | None) -> T:
    if payload is None:
        raise RuntimeError("pihost ended an operation without its result")
    return payload
