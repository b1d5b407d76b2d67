#!/usr/bin/env python3
"""What MCP and language servers cost, with the real servers that `./dev servers` installs.

It ends with the one MCP conformance scenario that judges timing, and so is not among the tests.

Usage: servers.py PIHOST
"""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median

Call = tuple[str, dict[str, object]]

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
MODULES = CACHE / "pihost-dev/servers/node_modules"
FIXTURES = Path(__file__).resolve().parent.parent / "tests/servers"
ROUNDS = 21


class Model(HTTPServer):
    """Makes `calls`, one in each reply, and notes when each request arrives."""

    def __init__(self, calls: Sequence[Call]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls = list(calls)
        self.arrivals: list[float] = []
        self.results: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: Model
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        self.server.arrivals.append(time.perf_counter())
        self.server.results = [message["content"] for message in messages if message["role"] == "tool"]
        choice: dict[str, object] = {"delta": {"content": "done"}, "finish_reason": "stop"}
        if self.server.calls:
            name, arguments = self.server.calls.pop(0)
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": f"c{len(messages)}", "function": function}
            choice = {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
        event = json.dumps({"choices": [choice]})
        self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\ndata: {event}\n\ndata: [DONE]\n\n".encode())


def run(command: Sequence[str], calls: Sequence[Call] = (), servers: object = None, expected: str = "") -> list[float]:
    """Milliseconds from the start to the first request, and from each request to the next."""
    with tempfile.TemporaryDirectory() as home, Model(calls) as model:
        project, agent = Path(home, "project"), Path(home, ".pi/agent")
        project.mkdir()
        agent.mkdir(parents=True)
        provider = {"baseUrl": f"http://127.0.0.1:{model.server_port}", "api": "openai-completions"}
        (agent / "models.json").write_text(json.dumps({"providers": {"bench": {**provider, "models": [{"id": "m"}]}}}))
        if servers:
            (agent / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        path = f"{MODULES}/.bin:{CACHE}/pihost-dev/pi/node/bin:{os.environ['PATH']}"
        variables = {"HOME": home, "XDG_CACHE_HOME": str(CACHE), "PATH": path, "PIHOST": PIHOST}
        began = time.perf_counter()
        done = subprocess.run(
            command, cwd=project, env=variables, input="", capture_output=True, text=True, check=False
        )
        model.shutdown()
        if done.returncode or len(model.results) != len(calls) or not all(expected in each for each in model.results):
            sys.exit(f"{command} went wrong: {model.results}\n{done.stdout}{done.stderr}")
        return [(later - earlier) * 1e3 for earlier, later in itertools.pairwise([began, *model.arrivals])]


def main() -> None:
    everything = {"command": "mcp-server-everything", "args": ["stdio"]}
    for label, flags, servers in (
        ("no server", [], None),
        ("a deferred MCP server", [], {"all": {**everything, "exposure": "deferred"}}),
        ("the lsp plugin", ["--plugin", "lsp"], None),
    ):
        starts = [run([PIHOST, *flags, "-p", "go"], servers=servers)[0] for _ in range(ROUNDS)]
        print(f"To the first request, with {label}: {median(starts):.1f} ms")

    echoes: list[Call] = [("mcp__all__echo", {"message": "hello"})] * ROUNDS
    turns = run([PIHOST, "-p", "go"], echoes, {"all": everything}, "Echo: hello")
    print(f"A turn with one MCP call: {median(turns[1:]):.1f} ms")

    for name, extension in (("typescript-language-server", "ts"), ("pyright", "py")):
        writes: list[Call] = [("write", {"path": f"a.{extension}", "content": f"n{n}\n"}) for n in range(ROUNDS)]
        turns = run([PIHOST, "--approve", "--plugin", "lsp", "-p", "go"], writes, expected="1 new error")
        print(f"A turn with one edit that {name} checks: {median(turns[2:]):.0f} ms; the first, {turns[1]:.0f} ms")

    suite = ["node", "--import", str(FIXTURES / "loopback.mjs"), str(MODULES / ".bin/conformance"), "client"]
    client = ["--command", str(FIXTURES / "conformance-client.sh")]
    run([*suite, "--scenario", "sse-retry", *client], [("mcp__it__test_reconnection", {})], expected="completed")
    print("The conformance scenario sse-retry passes")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    PIHOST = str(Path(sys.argv[1]).resolve())
    main()
