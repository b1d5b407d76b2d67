"""Starting pihost itself, while a subcommand runs. Needs `detached`."""

from collections.abc import Sequence
from typing import NoReturn

from wit_world.imports import launcher as host
from wit_world.imports.launcher import Trial

from ._errors import HostError
from ._tasks import outcome

__all__ = ["Trial", "hand_over", "open_panes", "run_trial"]


def hand_over(arguments: Sequence[str], passed_on: int = 0) -> NoReturn:
    """Replace this process, or raise. The subcommand's last `passed_on` arguments are added."""
    raise HostError(host.hand_over(list(arguments), passed_on))


async def open_panes(title: str, panes: Sequence[Sequence[str]]) -> str:
    """Open a tmux window with a pihost for each list of arguments, and say where it is."""
    return await outcome(host.open_panes(title, [list(pane) for pane in panes]), host.take_outcome)


async def run_trial(trial: Trial) -> None:
    """Run it to its end, and raise if that pihost fails."""
    await outcome(host.run_trial(trial), host.take_outcome)
