#!/usr/bin/env python3
"""What the terminal front end and child agents cost. It drives the real program through a pty, on Linux.

Usage: screen.py PIHOST [frames] [block] [files] [children]
"""

from __future__ import annotations

import contextlib
import json
import os
import queue
import select
import signal
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

FRAME_END = b"\x1b[?2026l"
ROWS, COLUMNS = 50, 120
PATIENCE_SECONDS = 120
CODE_LINE = "    let total_{0} = items.iter().map(|item| item.price * {0}).sum::<u64>(); // cents\n"


class Model(ThreadingHTTPServer):
    """Notes when each request arrives, and streams whatever is put in `pieces` until None."""

    request_queue_size = 512
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.arrivals: queue.Queue[float] = queue.Queue()
        self.pieces: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: Model
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.server.arrivals.put(time.perf_counter())
        self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
        for piece in iter(self.server.pieces.get, None):
            self.wfile.write(f"data: {json.dumps({'choices': [{'delta': {'content': piece}}]})}\n\n".encode())
        self.wfile.write(b'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n')


class Running:
    def __init__(self, project: Path, model: Model, arguments: Sequence[str]) -> None:
        self.project, self.model, self.output = project, model, b""
        self.pid, self.pty = os.forkpty()
        if self.pid == 0:
            termios.tcsetwinsize(0, (ROWS, COLUMNS))
            os.chdir(project)
            # The user's cache, so that no plugin is compiled while we measure.
            cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
            variables = {"HOME": str(project.parent), "XDG_CACHE_HOME": cache, "COLORTERM": "truecolor"}
            os.execve(PIHOST, ["pihost", *arguments], variables | {"PATH": os.environ["PATH"]})

    def read(self, seconds: float) -> bytes:
        return os.read(self.pty, 1 << 20) if select.select([self.pty], [], [], seconds)[0] else b""

    def until(self, text: bytes) -> None:
        self.output = b""
        while text not in self.output:
            self.output += self.read(PATIENCE_SECONDS) or sys.exit(f"{text!r} never came")

    def drain(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self.read(left)

    def press(self, keys: str, shown: bytes = FRAME_END) -> float:
        """Milliseconds from the keys until `shown` has been drawn."""
        self.drain(0.003)
        began = time.perf_counter()
        os.write(self.pty, keys.encode())
        self.until(shown)
        return (time.perf_counter() - began) * 1e3

    def main_thread_ms(self) -> float:
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e6

    def memory_mib(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


@contextlib.contextmanager
def pihost(*arguments: str, prepare: Callable[[Path], object] = lambda _: None) -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as home:
        project, agent, model = Path(home, "project"), Path(home, ".pi/agent"), Model()
        project.mkdir()
        agent.mkdir(parents=True)
        models = [{"id": "m", "contextWindow": 100_000_000}]
        provider = {"baseUrl": f"http://127.0.0.1:{model.server_port}", "api": "openai-completions", "models": models}
        (agent / "models.json").write_text(json.dumps({"providers": {"bench": provider}}))
        limits = {"maxRunning": 1000, "maxRequests": 1000}
        (agent / "settings.json").write_text(json.dumps({"pihost": {"agents": limits}}))
        prepare(project)
        running = Running(project, model, arguments)
        try:
            running.until(FRAME_END)
            running.drain(3)
            yield running
        finally:
            os.kill(running.pid, signal.SIGKILL)
            os.waitpid(running.pid, 0)


def write_session(project: Path, lines: int) -> None:
    """Exchanges of ten rows each: a prompt, prose, a list and some code."""
    entries: list[object] = [{"type": "session", "version": 3, "id": "s", "cwd": str(project)}]
    for n in range(lines // 5):
        answer = f"Step **{n}** reads `input`.\n\n- one\n- two\n\n```rust\n{CODE_LINE.format(n)}```"
        message = {"role": "assistant", "content": answer} if n % 2 else {"role": "user", "content": f"Prompt {n}"}
        entries.append({"type": "message", "id": str(n), "parentId": str(n - 1) if n else None, "message": message})
    (project / "s.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in entries))


def frames() -> None:
    for lines in (50, 50_000):
        with pihost("--session", "s.jsonl", prepare=partial(write_session, lines=lines)) as running:
            typing = median(running.press("x" if n % 40 else "\x15y") for n in range(400))
            wheel = median(running.press(f"\x1b[<{64 + n % 2};1;1M") for n in range(400))
            print(f"{lines} lines: a key {typing:.2f} ms, a turn of the wheel {wheel:.2f} ms")


def block() -> None:
    with pihost("go") as running:
        running.model.pieces.put("```rust\n")
        sent, samples = 0, []
        while sent < 200_000:
            piece, before = "".join(CODE_LINE.format(sent + n) for n in range(5)), running.main_thread_ms()
            running.model.pieces.put(piece)
            running.until(str(sent + 4).encode())
            running.drain(0.005)
            samples.append(running.main_thread_ms() - before)
            sent += len(piece)
        first, last = median(samples[:40]), median(samples[-40:])
        print(f"a 200 KB code block: a frame takes {first:.2f} ms at its start and {last:.2f} ms at its end")


def make_files(project: Path) -> None:
    for folder in range(1000):
        (path := project / f"package{folder // 30}/module{folder}").mkdir(parents=True)
        for name in range(100):
            (path / f"widget_{name}.ts").touch()
    (project / "package7/module222/needle.ts").touch()


def files() -> None:
    with pihost(prepare=make_files) as running:
        first, slowest, answers = running.press("@needle", b"needle.ts"), 0.0, []
        for _ in range(10):
            running.press("\x15@")
            slowest = max(slowest, *(running.press(letter) for letter in "mod22wid7"))
            answers.append(running.press("\x15@needle", b"needle.ts"))
        found = f"found in {first:.0f} ms, then in {median(answers):.0f} ms"
        print(f"@ in 100,000 files: {found}; the slowest key {slowest:.1f} ms")


def children() -> None:
    with pihost("--plugin", "subagent-widget") as running:
        waits = []
        for count in range(1, 201):
            running.press("/sub wait")
            began = time.perf_counter()
            os.write(running.pty, b"\r")
            waits.append((running.model.arrivals.get(timeout=PATIENCE_SECONDS) - began) * 1e3)
            if count in (8, 200):
                running.drain(1)
                key = median(running.press("x") for _ in range(50))
                running.press("\x15")
                print(
                    f"{count} waiting children: {running.memory_mib():.1f} MiB in all, "
                    f"Enter to request {median(waits):.2f} ms, a key {key:.2f} ms"
                )


if __name__ == "__main__":
    PIHOST = os.path.abspath(sys.argv[1])
    for measure in (frames, block, files, children):
        if measure.__name__ in sys.argv[2:] or not sys.argv[2:]:
            measure()
