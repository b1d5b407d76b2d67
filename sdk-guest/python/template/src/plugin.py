from typing import Annotated

from pihost import tools


@tools.add()
def hello(name: Annotated[str, "Who to greet"]) -> str:
    """Greets someone by name."""
    return f"Hello, {name}!"
