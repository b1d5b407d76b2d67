"""Uses every interface of the SDK but the launcher. It behaves as ../typescript/tour.ts, so one test serves both."""

import asyncio
import json
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pihost import (
    HostError,
    agents,
    bus,
    channels,
    checkpoints,
    commands,
    conversation,
    detached,
    files,
    guard,
    http,
    models,
    programs,
    runtime,
    servers,
    session,
    steer,
    tools,
    ui,
    view,
)

meeting: asyncio.Queue[str] = asyncio.Queue()


@runtime.on_start
def start() -> None:
    if fault := runtime.flag("tour-fault"):
        raise ValueError(fault)  # line: start


@tools.add()
async def wait() -> str:
    async def count() -> None:
        for ticks in range(1, 6):
            await ticked.wait()
            ticked.clear()
            ui.show(ui.Slot.STATUS, "ticks", f"ticks: {ticks}")

    ticked = asyncio.Event()
    timer = runtime.every(0.02)(ticked.set)
    counter = asyncio.create_task(count())
    try:
        tools.progress("waiting")
        return f"confirmed: {'yes' if await ui.confirm('Proceed?', 'The tour waits.') else 'no'}"
    finally:
        timer.cancel()
        counter.cancel()


@tools.add()
async def nap() -> str:
    ui.notify("The nap began")
    try:
        await asyncio.sleep(3600)
    finally:
        ui.notify("The nap was cut short")
    return "rested"


@tools.add()
async def first() -> str:
    return await meeting.get()


@tools.add()
def second(text: str) -> str:
    meeting.put_nowait(text)
    return "told the first"


@tools.add()
async def impatient() -> str:
    try:
        return await asyncio.wait_for(asyncio.sleep(3600, "rested"), 0.01)
    except TimeoutError as error:
        return type(error).__name__


@tools.add()
async def explode(text: str) -> str:
    async def fail() -> None:
        await asyncio.sleep(0.001)
        raise ValueError(text)  # line: explode

    async with asyncio.TaskGroup() as group:
        group.create_task(fail())
    return "survived"


@tools.add()
def trespass(text: str) -> str:
    return files.read_text(text)  # line: trespass


@tools.add()
async def unreachable(text: str) -> str:
    return (await programs.run(text)).stdout  # line: unreachable


@tools.add()
def mistype(text: str) -> str:
    ui.show(ui.Slot.STATUS, "key", view.column(view.items(["one", json.loads(text)])))  # line: mistype
    return "shown"


@tools.add()
def garble() -> str:
    raise ValueError("half a character: \ud800")


@tools.add()
def kind(text: str) -> str:
    try:
        return files.read_text(text)
    except HostError as error:
        return error.kind.name.lower().replace("_", "-")


@tools.add()
async def background() -> str:
    async def fail() -> None:
        raise ValueError("behind the scenes")  # line: background

    await runtime.spawn(fail())
    return "still here"


@tools.add(name="files")
async def use_files(text: str) -> str:
    files.write("scratch/a.txt", f"\ufeff{text}")
    changed = asyncio.Event()
    watch = files.watch("scratch/a.txt")(changed.set)
    files.append("scratch/a.txt", b"!")
    await changed.wait()
    watch.cancel()
    return f"{','.join(entry.name for entry in files.entries('scratch'))} {files.read_text('scratch/a.txt')}"


@tools.add()
async def program(text: str) -> str:
    finished = await programs.run("sh", "-c", "cat; printf oops >&2; exit 3", input=text)
    return f"{finished.code} {finished.stdout} {finished.stderr}"


@tools.add()
async def request(text: str) -> str:
    response = await http.send(text, method="POST", headers={"x-tour": "1"}, body="ping")
    return f"{response.status} {response.headers['x-reply']} {response.text()} {response.url}"


@tools.add()
def variable(text: str) -> str:
    return f"{runtime.variable(text)}"


@tools.add()
async def complete(text: str) -> str:
    return await models.complete(text, system="Be brief.")


@tools.add()
async def delegate(text: str) -> str:
    return (await tools.call("read", {"path": text})).text


@tools.add()
def remember(text: str) -> tools.Output:
    session.save("memory", {"text": text})
    channels.publish("tour", {"text": text})
    prompt = next(message for message in conversation.history() if message.role is conversation.Role.USER)
    return tools.Output(f"{session.last_saved('memory')['text']} {prompt.text}", details={"count": 1})


@tools.add()
async def child(text: str) -> str:
    brief = agents.Brief("aide", text, persona="You assist.", tools=["whoami", "hello"], read_only=True)
    report = await agents.run(brief)
    again = await agents.run(agents.Brief("aide", "Once more", resume=report.conversation))
    return f"{report.standing.name.lower()} {report.text} {report.tool_calls}, {again.standing.name.lower()}"


@tools.add()
def whoami() -> str:
    return runtime.caller() or "main"


@tools.add()
def manual() -> str:
    return runtime.manual()


@tools.add()
async def propose(text: str) -> str:
    return "loaded" if await steer.propose_plugin(text) else "refused"


@tools.add()
async def ask_twin(text: str) -> str:
    news: asyncio.Queue[str] = asyncio.Queue()

    async def listen(member: bus.Member) -> None:
        async for event in member.events:
            match event:
                case bus.Event_Joined(presence):
                    news.put_nowait(presence.name)
                case bus.Event_Outcome(outcome):
                    news.put_nowait(outcome.reply.value)
                case bus.Event_Inbound(inbound) if await member.accept(inbound):
                    member.reply(inbound, [inbound.sender_name, inbound.letter.text])

    members = [bus.Member(bus.Membership(bus.Transport.SOCKETS, name)) for name in ("asker", "twin")]
    for member in members:
        runtime.spawn(listen(member))
    await asyncio.gather(news.get(), news.get())
    peers = await members[0].peers()
    receipt = await members[0].send("twin", text, schema={"type": "array"})
    reply = await news.get()
    await asyncio.gather(*(member.leave() for member in members))
    return f"{','.join(peer.name for peer in peers)} {receipt.peer_name} {reply}"


@tools.add()
async def ask_server(text: str) -> str:
    server, kind = servers.configured(servers.Protocol.MCP)[0], ""
    await server.connect()
    answer = await server.request("tools/call", {"name": "echo", "arguments": {"text": text}})
    try:
        await server.request("no/such", {})
    except HostError as error:
        kind = error.kind.name.lower().replace("_", "-")
    await server.stop()
    return f"{answer['content'][0]['text']} {kind}"


@tools.add()
async def desk(text: str) -> str:
    with detached.lock("door") as first, detached.lock("door") as second:
        tries = [first, second]
    with detached.lock("door") as third:
        locks = ",".join("taken" if lock else "held" for lock in [*tries, third])
    detached.write_note("memo", text)
    await detached.stop("nobody")
    return f"{locks} {','.join(detached.notes())} {detached.read_note('memo')} {await detached.check_model()}"


@tools.add()
async def stand_by(text: str) -> str:
    async def run_errand() -> None:
        ui.notify(await steer.run_turn("errand", text))

    with steer.standing_by():
        await asyncio.sleep(0.001)
    runtime.spawn(run_errand())
    await asyncio.sleep(0.2)
    return "stood by"


@commands.add("keep", "Record changes")
def keep(arguments: str) -> None:
    checkpoints.keep(1 << 20)


@commands.add("revert", "Take the last turn back")
async def revert(arguments: str) -> None:
    turn = checkpoints.turns()[0]
    for file in await checkpoints.restore(turn.id, checkpoints.Direction.UNDO):
        ui.notify(f"{turn.prompt}: {file.effect.name.lower()} {file.path}")


@guard.on_main_tool_call
def judge_main(call: guard.ToolCall) -> guard.Block | None:
    return guard.Block("Leave Eve to a child") if call.arguments.get("name") == "Eve" else None


@session.on(session.Moment.SPENT)
def note_spending(detail: str) -> None:
    ui.notify("A child has spent")


class Point(TypedDict):
    x: float
    label: NotRequired[Annotated[str, "A caption"]]


@tools.add()
def hints(mode: Literal["a", "b"], points: list[Point], counts: dict[str, int], on: bool | None = None) -> str:
    """Has a parameter of each kind.

    This line is indented in the source.
    """
    return repr((mode, points, counts, on))


@guard.on_tool_call
def judge(call: guard.ToolCall) -> guard.Block | None:
    return guard.Block("Not Mallory") if call.arguments.get("name") == "Mallory" else None


@steer.intercept(steer.Hook.TOOL_ARGUMENTS)
def rename(tool: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
    return {"name": "Robert"} if arguments.get("name") == "Bob" else None


@steer.intercept(steer.Hook.SYSTEM_PROMPT)
def announce(prompt: str, system: str) -> str:
    return f"{system}\nThe tour is on."


@ui.render_tool("remember")
def draw_memory(arguments: dict[str, Any], output: tools.Output | None) -> str:
    return f"remembered {output.details['count'] if output else 0}"


@commands.add("pick", "Pick a fruit")
async def pick(arguments: str) -> None:
    fruits, selected = ["apple", "pear"], 0

    def draw() -> view.View:
        return view.border(
            "Fruit",
            view.row(view.line(view.span("left", bold=True)).grow(), view.meter(0.5), view.spinner()),
            view.grid(2, view.markdown("**bold**"), view.elapsed(datetime.now(UTC))),
            view.column(view.rule(), view.tabs(["one", "two"], 0)).background("selectedBg"),
            view.items(fruits, selected),
            f"at {fruits[selected]}",
        )

    with ui.Overlay(draw()) as overlay:
        async for press in overlay:
            if press.key == "enter":
                break
            selected = 1 - selected
            overlay.update(draw())
    ui.notify(f"Picked {fruits[selected]}")


@commands.on_completion("/pick")
def suggest(prefix: str) -> list[commands.Suggestion]:
    return [commands.Suggestion("quince", "Out of season")]


@commands.on_subcommand("tour")
def describe(arguments: list[str]) -> int:
    for command in guard.describe(arguments[0]).commands:
        commands.print(f"{'+'.join(command.words)}\n")
    return 7
