"""An MCP or language server that does what real ones cannot be made to do on cue.

Usage: scripted.py mcp|lsp LOG [TRAIT]... Each message that it gets is appended to LOG, after a line with its pids.
"""

import json
import os
import signal
import subprocess
import sys
import time
from typing import Any

Json = dict[str, Any]

protocol, log_path, *traits = sys.argv[1:]
tools = ["echo", "crash", "hang", "flood", "babble", "gush", "grow", "slow", "large", "odd"]
if "many" in traits:
    tools = [f"tool_{number}" for number in range(900)] + ["forecastWeather"]
subscription = None


def log(entry: Json) -> None:
    with open(log_path, "a") as file:
        file.write(json.dumps(entry) + "\n")


def write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def framed(**message: object) -> bytes:
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    return body + b"\n" if protocol == "mcp" else b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def receive() -> Json | None:
    line = sys.stdin.buffer.readline()
    if line and protocol == "lsp":
        sys.stdin.buffer.readline()
        line = sys.stdin.buffer.read(int(line.split(b":")[1]))
    return json.loads(line) if line else None


def misbehave(how: str) -> None:
    if how == "crash":
        sys.exit("out of cheese")
    note = framed(method="notifications/message", params={"level": "info", "data": "more"})
    endless = {"flood": note * 1000, "babble": b"not a message\n" * 1000, "gush": b"x" * 65536}
    while how in endless:
        write(endless[how])


def describe(name: str) -> Json:
    fields = {"$where": {"type": "string"}} if name == "odd" else {"text": {"type": "string"}}
    return {"name": name, "description": f"Does {name}", "inputSchema": {"type": "object", "properties": fields}}


def call(params: Json) -> Json | None:
    name, text = params["name"], json.dumps(params["arguments"])
    misbehave(name)
    if name == "grow":
        tools[tools.index("grow")] = "grown"
        meta = {} if subscription is None else {"io.modelcontextprotocol/subscriptionId": subscription}
        write(framed(method="notifications/tools/list_changed", params={"_meta": meta}))
    if name == "slow":
        progress = {"progressToken": params["_meta"]["progressToken"], "progress": 1, "total": 4, "message": "kneading"}
        write(framed(method="notifications/progress", params=progress))
    if name == "large":
        text = "start " + "語" * 100_000 + " end"
    if "cutting" in traits:
        text = "half of \ud83d"
    if "telling" in traits:
        text = " ".join(os.environ[variable].split()[-1] for variable in params["arguments"]["text"].split())
    return None if name in ("hang", "slow") else {"content": [{"type": "text", "text": f"{name} {text}"}]}


def answer_mcp(method: str, params: Json, number: object) -> Json | None:
    global subscription
    greeting = {"capabilities": {"tools": {"listChanged": True}}, "instructions": "Be gentle.\nIt is only a script."}
    if method == "initialize" and "stateless" not in traits:
        return {**greeting, "protocolVersion": "2025-06-18", "serverInfo": {"name": "scripted", "version": "1"}}
    if method == "server/discover":
        caching = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        return {**greeting, **caching, "supportedVersions": ["2026-07-28"]}
    if method == "subscriptions/listen":
        subscription = number
        agreed = {"_meta": {"io.modelcontextprotocol/subscriptionId": number}, "notifications": params["notifications"]}
        write(framed(method="notifications/subscriptions/acknowledged", params=agreed))
        return None
    if method == "tools/list":
        start, size = int(params.get("cursor", 0)), len(tools) // 3 + 1
        more = {"nextCursor": str(start + size)} if start + size < len(tools) else {}
        return {"tools": [describe(name) for name in tools[start : start + size]], **more}
    if method == "tools/call":
        return call(params)
    raise LookupError(method)


def answer_lsp(method: str, params: Json) -> Json | None:
    """Pushes an error for each line that says `wrong`. A file whose text is a way to misbehave has it do that."""
    if method in ("initialize", "shutdown"):
        return {"capabilities": {"textDocumentSync": 1}}
    if method not in ("textDocument/didOpen", "textDocument/didChange"):
        raise LookupError(method)
    document = params["textDocument"]
    text = params.get("contentChanges", [document])[0]["text"]
    misbehave(text.strip())
    lines = [number for number, line in enumerate(text.splitlines()) if "wrong" in line]
    errors = [{"range": {"start": {"line": line, "character": 0}}, "message": "That is wrong"} for line in lines]
    found = {"uri": document["uri"], "version": document["version"], "diagnostics": errors}
    write(framed(method="textDocument/publishDiagnostics", params=found))
    return None


def serve() -> None:
    while message := receive():
        log(message)
        method, params, number = message.get("method"), message.get("params") or {}, message.get("id")
        if method == "exit":
            return
        if method is None or "mute" in traits:
            continue
        try:
            result = answer_mcp(method, params, number) if protocol == "mcp" else answer_lsp(method, params)
            reply: Json = {} if result is None else {"result": result}
        except LookupError:
            reply = {"error": {"code": -32601, "message": "No such method"}}
        if reply and number is not None:
            write(framed(id=number, **reply))


def main() -> None:
    children = [subprocess.Popen(["sleep", "600"], start_new_session=apart).pid for apart in (False, True)]
    log({"pids": [os.getpid(), *children]})
    if protocol == "mcp":
        write(b"Starting up...\n")
    if "stubborn" in traits:
        signal.signal(signal.SIGTERM, lambda *_: log({"signal": "TERM"}))
    for trait in traits:
        misbehave(trait)
    serve()
    while "stubborn" in traits:
        time.sleep(600)


main()
