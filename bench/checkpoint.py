#!/usr/bin/env python3
"""What a checkpoint adds to a prompt in a large repository.

Usage: checkpoint.py PIHOST [FILES] [ROUNDS]

Each figure is the median time with the plugin, less the median without it. The runs take turns.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

FILES_PER_FOLDER = 20
GUARD = ["--plugin", "damage-control-continue"]
# Each prompt is the call that the model is to make.
PROMPTS = {
    "a command that only looks": {"name": "bash", "arguments": {"command": "ls"}},
    "write": {"name": "write", "arguments": {"path": "package0/module0/file0.txt", "content": "NONCE"}},
    "a command that changes a file": {"name": "bash", "arguments": {"command": "sh change.sh"}},
}


class Model(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        last = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][-1]
        delta: dict[str, object] = {"content": "done"}
        if last["role"] == "user":
            text = last["content"] if isinstance(last["content"], str) else last["content"][0]["text"]
            call = json.loads(text.replace("NONCE", str(time.time_ns())))
            function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
            delta = {"tool_calls": [{"index": 0, "id": f"call{time.time_ns()}", "function": function}]}
        choice = {"delta": delta, "finish_reason": "stop" if "content" in delta else "tool_calls"}
        head = "HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"
        self.wfile.write(f"{head}data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())


def make_repository(project: Path, files: int, variables: dict[str, str]) -> None:
    for number in range(files // FILES_PER_FOLDER):
        folder = project / f"package{number // 50}/module{number % 50}"
        folder.mkdir(parents=True)
        for name in range(FILES_PER_FOLDER):
            (folder / f"file{name}.txt").write_text(f"{name}\n")
    (project / ".gitignore").write_text("node_modules\n*.log\n")
    (project / "change.sh").write_text("date +%N >> package0/module1/file0.txt\n")
    script = "git init -q && git add -A && git -c user.name=bench -c user.email=bench@example.com commit -qm start"
    subprocess.run(script, shell=True, cwd=project, env=variables, check=True)
    for number in range(20):
        (project / f"untracked{number}.txt").write_text(f"{number}\n")


class Bench:
    def __init__(self, pihost: str, project: Path, variables: dict[str, str]) -> None:
        self.pihost, self.project, self.variables = pihost, project, variables

    def time(self, command: list[str]) -> float:
        started = time.perf_counter()
        subprocess.run(
            command, cwd=self.project, env=self.variables, stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
        return (time.perf_counter() - started) * 1000

    def whole_run(self, flags: list[str], prompt: str) -> float:
        return self.time([self.pihost, *flags, "-p", prompt])

    def later_prompt(self, flags: list[str], prompt: str) -> float:
        command, pipe = [self.pihost, *flags, "--mode", "rpc"], subprocess.PIPE
        with subprocess.Popen(command, cwd=self.project, env=self.variables, stdin=pipe, stdout=pipe) as client:
            assert client.stdin and client.stdout
            for _ in range(2):
                started = time.perf_counter()
                client.stdin.write(json.dumps({"type": "prompt", "message": prompt}).encode() + b"\n")
                client.stdin.flush()
                next(line for line in client.stdout if json.loads(line)["type"] == "agent_settled")
                taken = time.perf_counter() - started
            client.communicate()
        return taken * 1000


def main(pihost: str, files: int = 100_000, rounds: int = 9) -> None:
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        home, project = Path(scratch, "home"), Path(scratch, "project")
        # The user's cache, so that no plugin is compiled while we measure.
        cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        variables = {"HOME": str(home), "XDG_CACHE_HOME": cache, "PATH": os.environ["PATH"]}
        (home / ".pi/agent").mkdir(parents=True)
        address = f"http://127.0.0.1:{model.server_port}/v1"
        provider = {"baseUrl": address, "api": "openai-completions", "apiKey": "none", "models": [{"id": "mock"}]}
        (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"mock": provider}}))
        make_repository(project, files, variables)

        bench = Bench(pihost, project, variables)
        status = median(bench.time(["git", "status", "--porcelain"]) for _ in range(rounds))
        print(f"{files:,} files, in which git status takes {status:.0f} ms")
        settings = [
            ("a whole run", bench.whole_run, GUARD),
            ("a later prompt", bench.later_prompt, GUARD),
            ("a whole run with no guard", bench.whole_run, []),
        ]
        for when, measure, others in settings:
            both = [["--no-plugins", *others], ["--no-plugins", *others, "--plugin", "checkpoint"]]
            for name, call in PROMPTS.items():
                pairs = [[measure(flags, json.dumps(call)) for flags in both] for _ in range(rounds + 1)]
                without, with_it = (median(times) for times in zip(*pairs[1:], strict=True))
                print(f"{when}, {name}: {with_it - without:+.1f} ms, on top of {without:.1f}")

        undone = subprocess.run(
            [pihost, "-c", "-p", "/undo files"],
            cwd=project,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if "Undid the changes to 1 file" not in undone.stderr:
            sys.exit(f"the last turn could not be undone: {undone.stderr}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(os.path.abspath(sys.argv[1]), *map(int, sys.argv[2:]))
