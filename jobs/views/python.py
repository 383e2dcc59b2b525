"""A user's function `(graph, block, **params) -> columns`, from a file or from memory.

It is called from several threads, once for each block of authors, and returns an array for each column.

| it is given | which holds |
|---|---|
| `graph.reads`, `.cites`, `.coauthors`, `.wrote` | The snapshot, as scipy CSR arrays of repeat counts |
| `graph.content`, `.years`, `.events` | Those inputs, if `uses` names them |
| `graph.relations["V"]` | A declared relation: its `edges` as a CSR array, and the `names` of its columns |
| `graph.attribute("paper.venue")` | A numpy array by index. Missing is NaN, or None among text and lists |
| `graph.ids("author")`, `graph.ids("paper")` | Your own ids, by index |
| `block.author`, `block.paper` | The pairs, as indices into those arrays. 0 stands for an unknown id |
| `block.features` | The columns of the views in `depends` |

The ids are read-only. The rest are the view's own copies, so an edit reaches no other view. Its blocks share one graph.

Import a module that is listed in `files` by its bare name, at the top of `file`. A function that is given to
`citehop.define` directly lasts as long as the process, and its `files` are relative to the current folder.

For work that belongs to a snapshot, such as fitting an embedding, give `citehop.define` a `View` from
`schemas/view.py`. Its `prepare` runs once for each snapshot, and `context.fitted` keeps arrays in the store.
`selective_view` in that module makes one that is told which columns are wanted.
"""

import importlib
import inspect
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType
from typing import Any

import joblib
from pydantic import Field

from citehop.featurestore.readers.inputs import digest_files
from citehop.schemas.config import Config
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import RELATIONS
from citehop.schemas.view import Columns, Context, Producer, View


class Signature(Config):
    columns: dict[str, str]
    """The name and description of each column that the function returns."""
    params: dict[str, Any] = Field(default_factory=dict)
    """Keywords for the function."""
    uses: tuple[str, ...] = RELATIONS
    """What it sees of the graph. It may also name `content`, `years`, `events`, attributes such as `paper.venue`, and
    symbols of declared relations."""
    depends: tuple[str, ...] = ()
    """The views whose columns it reads."""
    files: tuple[Path, ...] = ()
    """Other files that it reads or imports. An edit to one makes the view stale."""
    version: str | int = 1
    """Raise it after any other change that citehop cannot see."""


class Params(Signature):
    file: str
    """The Python file. An edit to it makes the view stale."""
    function: str
    """The name of the function in it."""


def declare(name: str, params: Params) -> View:
    def load() -> Callable[..., Columns]:
        with _importable([file.resolve() for file in params.files if file.suffix == ".py"]):
            function = runpy.run_path(params.file).get(params.function)
        if not callable(function):
            raise ConfigError(f"View {name!r}: {params.file} has no function {params.function!r}.")
        return function

    return _view(name, params, load, digest_files([Path(params.file)], params.function))


@contextmanager
def _importable(modules: list[Path]) -> Iterator[None]:
    """Let a view import these files as they are now. Python would reuse what it imported before an edit."""
    for name, module in list(sys.modules.items()):
        imported_from = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(imported_from, str) and any(_is_version_of(file, name, imported_from) for file in modules):
            del sys.modules[name]
    folders = [str(file.parent) for file in modules if file.stem != "__init__"]
    sys.path[:0] = folders
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for folder in folders:
            sys.path.remove(folder)


def _is_version_of(file: Path, name: str, imported_from: str) -> bool:
    """Whether a module is this file, or its namesake in another of the user's folders, as in a copied project."""
    if not imported_from.endswith(file.name):
        return False
    is_library = name in sys.stdlib_module_names or "site-packages" in imported_from
    return Path(imported_from).resolve() == file or (name == file.stem and not is_library)


def function_view(name: str, function: Callable[..., Columns], signature: Signature) -> View:
    return _view(name, signature, lambda: function, joblib.hash(_essence(function, set())))


def _view(name: str, signature: Signature, load: Callable[[], Callable[..., Columns]], code: str) -> View:
    def prepare(context: Context) -> Producer:
        function, graph = load(), context.graph
        return lambda block: function(graph, block, **signature.params)

    version = f"{signature.version}:{code}"
    return View(
        name,
        signature.columns,
        prepare,
        joblib.hash(signature.params),
        version,
        signature.uses,
        depends=signature.depends,
        files=tuple(str(file.expanduser().resolve()) for file in signature.files),
        may_edit=True,
    )


def _essence(value: Any, seen: set[int]) -> Any:
    """What decides a function's results: its code, and the values and own functions that it refers to."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_essence(constant, seen) for constant in value.co_consts]
    if inspect.ismodule(value) or inspect.isclass(value):
        return value.__name__
    value = getattr(value, "py_func", value)  # a numba kernel
    if not inspect.isfunction(value):
        return value
    if id(value) in seen or "site-packages" in value.__code__.co_filename:
        return value.__qualname__
    seen.add(id(value))
    referred = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
    referred |= inspect.getclosurevars(value).nonlocals
    parts = {name: _essence(referred[name], seen) for name in sorted(referred)}
    return _essence(value.__code__, seen), value.__defaults__, value.__kwdefaults__, parts


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
