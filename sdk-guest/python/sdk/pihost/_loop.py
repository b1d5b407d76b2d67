"""An asyncio event loop that runs only while the host calls the plugin, and whose timers are the host's."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from contextvars import Context
from typing import Any

from wit_world.imports import runtime

from ._errors import describe, report

_LONGEST_TIMER_MS = 2**32 - 1


def milliseconds(seconds: float) -> int:
    return math.ceil(min(max(seconds * 1000, 0), _LONGEST_TIMER_MS))


class Loop(asyncio.AbstractEventLoop):
    """Enough for tasks, futures, timeouts, queues and locks. Sockets, threads and subprocesses are not available."""

    def __init__(self) -> None:
        self._ready: deque[asyncio.Handle] = deque()
        self._listeners: dict[int, Callable[[], object]] = {}
        # Keyed by identity, since two timers for the same moment compare equal.
        self._timers: dict[int, int] = {}

    def listen(self, handle: int, listener: Callable[[], object]) -> None:
        self._listeners[handle] = listener

    def forget(self, handle: int) -> None:
        self._listeners.pop(handle, None)

    def cancel(self, handle: int) -> None:
        if self._listeners.pop(handle, None):
            runtime.cancel(handle)

    def wake(self, handle: int) -> None:
        if listener := self._listeners.get(handle):
            self.call_soon(listener)
        self.run_ready()

    def run_ready(self) -> None:
        while self._ready:
            callback = self._ready.popleft()
            if not callback.cancelled():
                callback._run()

    def call_soon[*Ts](
        self, callback: Callable[[*Ts], object], *args: *Ts, context: Context | None = None
    ) -> asyncio.Handle:
        self._ready.append(asyncio.Handle(callback, args, self, context))
        return self._ready[-1]

    def call_later[*Ts](
        self, delay: float, callback: Callable[[*Ts], object], *args: *Ts, context: Context | None = None
    ) -> asyncio.TimerHandle:
        timer = asyncio.TimerHandle(self.time() + delay, callback, args, self, context)
        handle = self._timers[id(timer)] = runtime.after(milliseconds(delay))

        def fire() -> None:
            self.forget(self._timers.pop(id(timer)))
            self._ready.append(timer)

        self.listen(handle, fire)
        return timer

    def call_at[*Ts](
        self, when: float, callback: Callable[[*Ts], object], *args: *Ts, context: Context | None = None
    ) -> asyncio.TimerHandle:
        return self.call_later(when - self.time(), callback, *args, context=context)

    def _timer_handle_cancelled(self, timer: asyncio.TimerHandle) -> None:
        if handle := self._timers.pop(id(timer), None):
            self.cancel(handle)

    def time(self) -> float:
        return time.monotonic()

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task[T](self, coro: Coroutine[Any, Any, T] | Generator[Any, None, T], **options: Any) -> asyncio.Task[T]:
        options["eager_start"] = bool(options.get("eager_start"))
        return asyncio.Task(coro, loop=self, **options)  # type: ignore[arg-type]

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        error = context.get("exception")
        report(describe(error) if error else context["message"])

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return True

    def is_closed(self) -> bool:
        return False
