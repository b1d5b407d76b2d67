"""Programs, run without a shell in the project's folder. Needs `programs`."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal, Self

from wit_world.imports import programs as host
from wit_world.imports.types import Error, ErrorKind

from ._errors import HostError
from ._tasks import Stream, required
from ._values import decode, encode


class Process:
    """A running program, for use in `with`, leaving which kills it. `async for` gives its output as it comes."""

    def __init__(self, program: str, *arguments: str, input: str | bytes = b"") -> None:
        handle = host.run(host.Launch(program, list(arguments), encode(input)))
        self._output = Stream(
            handle, host.take_output, lambda output: isinstance(output, host.Output_Exit | host.Output_Failed)
        )
        self.code: int | None = None
        """Set once the output has been read to its end. A signal reads as 128 plus its number."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._output.close()

    async def __aiter__(self) -> AsyncIterator[tuple[Literal["stdout", "stderr"], bytes]]:
        async for output in self._output:
            match output:
                case host.Output_Stdout(data):
                    yield "stdout", data
                case host.Output_Stderr(data):
                    yield "stderr", data
                case host.Output_Exit(code):
                    self.code = code
                case host.Output_Failed(message):
                    raise HostError(Error(ErrorKind.FAILED, message))


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str


async def run(program: str, *arguments: str, input: str | bytes = b"") -> Finished:
    """Run a program to its end. A code other than zero is no error."""
    chunks: dict[str, list[bytes]] = {"stdout": [], "stderr": []}
    with Process(program, *arguments, input=input) as process:
        async for name, data in process:
            chunks[name].append(data)
    return Finished(required(process.code), decode(b"".join(chunks["stdout"])), decode(b"".join(chunks["stderr"])))
