#!/usr/bin/env python3
"""Write docs/plugin-api.md from wit/. It needs wasm-tools on PATH; `lint-sdks.sh --fix` sets that up and runs this."""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / "docs/plugin-api.md"
INTRODUCTION = """\
# Plugin API reference

This is the contract between pihost and a plugin, `{package}`.
`scripts/wit_reference.py` generates the page from `wit/`, so change it there.
The SDKs for [Rust](plugin-rust.md), [TypeScript](plugin-typescript.md) and [Python](plugin-python.md) wrap its handles
in `async` functions and callbacks; [C](plugin-c.md) calls it as it is. [The manifest](manifest.md) lists the
capabilities.
"""

Item = dict[str, Any]


def docs(item: Item) -> str:
    return str(item.get("docs", {}).get("contents") or "")


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def table(headings: list[str], rows: list[list[str]]) -> str:
    """A Markdown table, less the columns that have nothing in them."""
    used = [column for column in range(len(headings)) if any(row[column] for row in rows)]
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell(line[column]) for column in used) + " |" for line in lines)


class Reference:
    def __init__(self, wit: Item) -> None:
        self.wit = wit

    def spell(self, reference: int | str | None) -> str:
        """A type as WIT writes it."""
        if not isinstance(reference, int):
            return reference or "_"
        definition = self.wit["types"][reference]
        return str(definition["name"] or self.spell_kind(definition["kind"]))

    def spell_kind(self, kind: Item) -> str:
        match kind:
            case {"type": inner}:
                return self.spell(inner)
            case {"list": inner}:
                return f"list<{self.spell(inner)}>"
            case {"option": inner}:
                return f"option<{self.spell(inner)}>"
            case {"result": {"ok": ok, "err": error}}:
                return f"result<{self.spell(ok)}, {self.spell(error)}>"
            case {"tuple": {"types": members}}:
                return f"tuple<{', '.join(map(self.spell, members))}>"
        sys.exit(f"wit_reference.py cannot describe this kind of type: {kind}")

    def function(self, function: Item) -> Iterator[str]:
        parameters = ", ".join(f"{each['name']}: {self.spell(each['type'])}" for each in function["params"])
        result = "" if function.get("result") is None else f" -> {self.spell(function['result'])}"
        yield f"**`{function['name']}`**`({parameters}){result}`"
        yield docs(function)

    def type(self, definition: Item) -> Iterator[str]:
        name = f"**`{definition['name']}`**"
        match definition["kind"]:
            case {"record": {"fields": members}}:
                kind, heading = "record", "Field"
            case {"variant": {"cases": members}}:
                kind, heading = "variant", "Case"
            case {"enum": {"cases": members}}:
                kind, heading = "enum", "Case"
            case other:
                yield from (f"{name} = `{self.spell_kind(other)}`", docs(definition))
                return
        rows = [
            [f"`{each['name']}`", "" if each.get("type") is None else f"`{self.spell(each['type'])}`", docs(each)]
            for each in members
        ]
        yield from (f"{name} ({kind})", docs(definition), table([heading, "Type", "Meaning"], rows))

    def is_used_from_elsewhere(self, definition: Item) -> bool:
        target = definition["kind"].get("type")
        return isinstance(target, int) and self.wit["types"][target]["owner"] not in (None, definition["owner"])

    def interface(self, interface: Item) -> Iterator[str]:
        yield from (f"## {interface['name']}", docs(interface))
        for function in interface["functions"].values():
            yield from self.function(function)
        definitions = [self.wit["types"][index] for index in interface["types"].values()]
        own = [definition for definition in definitions if not self.is_used_from_elsewhere(definition)]
        if own and interface["functions"]:
            yield f"### Types in {interface['name']}"
        for definition in own:
            yield from self.type(definition)

    def blocks(self) -> Iterator[str]:
        (world,) = self.wit["worlds"]
        interfaces = [self.wit["interfaces"][each["interface"]["id"]] for each in world["imports"].values()]
        yield INTRODUCTION.format(package=self.wit["packages"][world["package"]]["name"]).strip()
        rows = [[f"[{each['name']}](#{each['name']})", docs(each).split("\n\n")[0]] for each in interfaces]
        yield from (table(["Interface", "For"], rows), "## What a plugin exports", docs(world))
        for export in world["exports"].values():
            yield from self.function(export["function"])
        for interface in interfaces:
            yield from self.interface(interface)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the page is out of date")
    is_check = parser.parse_args().check
    if not shutil.which("wasm-tools"):
        sys.exit("wasm-tools is not on PATH. Run scripts/lint-sdks.sh --fix, which installs it.")
    command = ["wasm-tools", "component", "wit", "--json", str(ROOT / "wit")]
    parsed = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if parsed.returncode != 0:
        sys.exit("wasm-tools could not read wit/.")
    page = "\n\n".join(filter(None, Reference(json.loads(parsed.stdout)).blocks())) + "\n"
    if not is_check:
        TARGET.write_text(page, encoding="utf-8")
    elif not TARGET.exists() or TARGET.read_text(encoding="utf-8") != page:
        sys.exit("docs/plugin-api.md does not match wit/. Run scripts/lint-sdks.sh --fix.")


if __name__ == "__main__":
    main()
