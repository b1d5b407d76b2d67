"""Child agents. Needs `agents`, which amounts to running commands."""

from dataclasses import KW_ONLY, dataclass, field

from wit_world.imports import agents as host
from wit_world.imports.agents import Report, Standing

from ._tasks import Stream, current_reply, required

__all__ = ["Brief", "Report", "Standing", "run", "start"]


@dataclass
class Brief:
    name: str
    prompt: str
    _: KW_ONLY
    persona: str = ""
    model: str | None = None
    """What `--model` takes, "fast" or "strongest". It defaults to the parent's."""
    tools: list[str] = field(default_factory=list)
    read_only: bool = False
    folder: str | None = None
    resume: str | None = None
    """The `conversation` of an earlier report."""
    max_turns: int | None = None


def start(brief: Brief, *, detached: bool = False) -> Stream[Report]:
    """Start a child, for use in `with`, leaving which stops it. `async for` gives its reports as they come.

    Its parent is whoever called the running tool or command. A `detached` one is the main agent's, and can be started
    from anywhere.
    """
    handle = host.start(None if detached else current_reply(), host.Brief(**vars(brief)))
    return Stream(handle, host.take_report, lambda report: report.standing is not Standing.RUNNING)


async def run(brief: Brief, *, detached: bool = False) -> Report:
    """Run a child to its end, and give its last report. A child that fails is no error: check `standing`."""
    last = None
    with start(brief, detached=detached) as reports:
        async for report in reports:
            last = report
    return required(last)
