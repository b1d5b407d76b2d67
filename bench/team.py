#!/usr/bin/env python3
"""How soon a team of five has its assignments, and what it costs to keep. It runs real members and a hub, on Linux.

Usage: team.py PIHOST [PI]
PI is Pi's program, with a Node.js for it on PATH. It defaults to the one that `./dev pi` installs.
"""

from __future__ import annotations

import contextlib
import json
import os
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

MEMBERS = 5
TEAM = "builder:2, debugger, test and review"
RUNS = 7
SETTLE_SECONDS = 5
PATIENCE_SECONDS = 300
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))


class Model(ThreadingHTTPServer):
    """Notes when each assignment arrives. A member reports that it is waiting, and anybody else says a word."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.arrivals: queue.Queue[float] = queue.Queue()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """A team is killed as soon as it has been timed, in the middle of its requests."""


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        delta: dict[str, object] = {"content": "Noted."}
        if b"The team's task: " in body or b"As a peer" in body:
            self.server.arrivals.put(time.perf_counter())
        if b"The team's task: " in body:
            report = {"name": "team_report", "arguments": json.dumps({"state": "waiting", "summary": "Ready."})}
            delta = {"tool_calls": [{"index": 0, "id": "call", "type": "function", "function": report}]}
        choice = {"delta": delta, "finish_reason": "stop" if "content" in delta else "tool_calls"}
        self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())


class Scratch:
    """A home with a one-file repository in it, and every process that has that home."""

    def __init__(self, home: Path, path: str) -> None:
        self.home, self.project, self.model = home, home / "project", Model()
        self.env = {"HOME": str(home), "PATH": path, "XDG_CACHE_HOME": str(CACHE), "PI_OFFLINE": "1"}
        url = f"http://127.0.0.1:{self.model.server_port}"
        provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": [{"id": "m"}]}
        (home / ".pi/agent").mkdir(parents=True)
        (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"bench": provider}}))
        (home / ".gitconfig").write_text("[user]\nname = bench\nemail = bench@localhost\n")
        self.project.mkdir()
        (self.project / "README.md").write_text("A project.\n")
        script = "git init -q && git add -A && git commit -qm Start"
        subprocess.run(["sh", "-c", script], cwd=self.project, env=self.env, check=True)

    def start(self, *command: str) -> subprocess.Popen[bytes]:
        """Returns once it takes commands."""
        argv = [*command, "--model", "bench/m", "--mode", "rpc"]
        agent = subprocess.Popen(argv, cwd=self.project, env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        ask(agent, {"type": "get_state"})
        return agent

    def processes(self) -> list[int]:
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"HOME={self.home}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                    found.append(int(folder.name))
        return found

    def wait_for_assignments(self) -> float:
        return max(self.model.arrivals.get(timeout=PATIENCE_SECONDS) for _ in range(MEMBERS))


@contextlib.contextmanager
def scratch(path: str = os.environ["PATH"]) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        place = Scratch(Path(home).resolve(), path)
        try:
            yield place
        finally:
            while pids := place.processes():
                for pid in pids:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)


def ask(agent: subprocess.Popen[bytes], command: dict[str, str]) -> None:
    assert agent.stdin
    assert agent.stdout
    agent.stdin.write(json.dumps(command).encode() + b"\n")
    agent.stdin.flush()
    response = next(line for line in map(json.loads, agent.stdout) if line["type"] == "response")
    if not response["success"]:
        sys.exit(response["error"])


def memory(pids: list[int]) -> tuple[float, float]:
    """MiB in all. The first shares each page out among its users, and the second counts it for each."""
    rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    pss, rss = (sum(map(int, re.findall(rf"^{kind}: +(\d+)", rollups, re.MULTILINE))) for kind in ("Pss", "Rss"))
    return pss / 1024, rss / 1024


def team(pihost: str, *, idles: bool) -> tuple[float, tuple[float, float]]:
    """Seconds from the command to the last assignment's request, and the memory of all but the lead's own process."""
    with scratch() as place:
        lead = place.start(pihost, "--plugin", "pi-team")
        began = time.perf_counter()
        ask(lead, {"type": "prompt", "message": f"/team on wait with a {TEAM} team"})
        seconds = place.wait_for_assignments() - began
        if not idles:
            return seconds, (0, 0)
        time.sleep(SETTLE_SECONDS)
        return seconds, memory([pid for pid in place.processes() if pid != lead.pid])


def five_pis(pi: Path, path: str) -> tuple[float, float]:
    """Each has answered one prompt, as each member has, but has no extension."""
    with scratch(path) as place:
        agents = [place.start(str(pi), "--no-extensions") for _ in range(MEMBERS)]
        for agent in agents:
            ask(agent, {"type": "prompt", "message": "As a peer, wait."})
        place.wait_for_assignments()
        time.sleep(SETTLE_SECONDS)
        return memory(place.processes())


def main() -> None:
    pihost, installed = os.path.abspath(sys.argv[1]), CACHE / "pihost-dev/pi"
    pi = Path(sys.argv[2]).absolute() if sys.argv[2:] else installed / "node_modules/.bin/pi"
    # The first run compiles the plugins.
    team(pihost, idles=False)
    times = [team(pihost, idles=False)[0] * 1e3 for _ in range(RUNS)]
    print(f"five assignments, with the checks, worktree and hub: {median(times):.0f} ms (at most {max(times):.0f} ms)")
    pss, rss = team(pihost, idles=True)[1]
    print(f"five idle members, their helpers and the hub: {pss:.0f} MiB PSS, {rss:.0f} MiB RSS")
    if not pi.exists():
        sys.exit(f"{pi} is not there, so there is nothing to compare with. Run ./dev pi.")
    pi_pss, pi_rss = five_pis(pi, f"{installed}/node/bin:{os.environ['PATH']}")
    print(f"five idle Pi processes: {pi_pss:.0f} MiB PSS, {pi_rss:.0f} MiB RSS")
    print(f"the team takes {pss / pi_pss:.0%} of that by PSS, and {rss / pi_rss:.0%} by RSS")


if __name__ == "__main__":
    main()
