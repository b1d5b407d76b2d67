"""The component's exports. Building imports this, and with it the author's `plugin` module."""

import os

import plugin
import wit_world
from componentize_py_types import Err
from pihost import _errors, _tasks

_errors.set_source_root(os.path.dirname(plugin.__file__))


class WitWorld(wit_world.WitWorld):
    def init(self) -> None:
        try:
            _tasks.init()
        except Exception as error:
            raise Err(_errors.describe(error)) from None

    def wake(self, handle: int) -> None:
        _tasks.wake(handle)
