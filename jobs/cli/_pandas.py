"""Keep Arrow from importing pandas, which takes half as long as a short command.

Arrow imports it for its first array, only to ask whether the values are pandas' own. So it is made to ask while pandas
is hidden, and to look again as soon as something else has imported pandas.
"""

import sys
from collections.abc import Callable
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


class _AfterImport(MetaPathFinder):
    """Calls `action` when the module `name` has been imported."""

    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name, self._action = name, action
        self._is_searching = False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True  # so that the other finders answer
        spec: Any = find_spec(name)
        self._is_searching = False
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # a loader may serve other modules too
                    self._action()

            spec.loader.exec_module = execute_and_act
        return spec


class _NoPandas(MetaPathFinder):
    def find_spec(self, name: str, *_: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def import_pandas_only_for_use() -> None:
    sys.meta_path[:0] = [_AfterImport("pyarrow", _hide_pandas_once), _AfterImport("pandas", _show_pandas)]


def _hide_pandas_once() -> None:
    if "pandas" in sys.modules:  # perhaps half imported, since pandas imports Arrow too
        return
    refusal = _NoPandas()
    sys.meta_path.insert(0, refusal)
    try:
        sys.modules["pyarrow"].array([])
    finally:
        sys.meta_path.remove(refusal)


def _show_pandas() -> None:
    if "pyarrow" in sys.modules:
        sys.modules["pyarrow"].array([0]).to_pandas()
