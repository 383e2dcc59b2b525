"""The SQL table `runs`: what each job was given, how long it took and what it found.

## The table of runs

Each training adds a row to `runs`, and so do `score`, `ablate`, `compare`, `evaluate`, `topn` and `rank`. An unchanged
rerun adds none.

| column | meaning |
|---|---|
| `run` | A hash of the verb, name, config and inputs |
| `verb`, `name` | The name is the model's, or for `evaluate` the file's |
| `finished`, `seconds`, `threads` | When it ended, how long it took, and on how many threads |
| `config`, `metrics`, `timings` | JSON: the settings, the results, and the seconds of each step |
| `inputs`, `dataset` | JSON: hashes of the model, pairs and views, and of the relations and source files |
| `versions` | JSON: the versions of Python, citehop and the libraries that compute |
"""

import json
import platform
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from citehop.engine.threads import thread_count
from citehop.featurestore import Store
from citehop.featurestore.outputs import to_json
from citehop.schemas.config import fingerprint

_DOCUMENTS = ("config", "inputs", "timings", "metrics", "dataset", "versions")  # JSON text
_SCHEMA = pa.schema(
    {
        "run": pa.string(),
        "finished": pa.timestamp("ms"),  # UTC
        "verb": pa.string(),
        "name": pa.string(),
        "seconds": pa.float64(),
        "threads": pa.int64(),
        **dict.fromkeys(_DOCUMENTS, pa.string()),
    }
)
_PACKAGES = ("citehop", "duckdb", "lightgbm", "numba", "numpy", "pyarrow", "scipy")
_MAX_PARTS = 50


class Stopwatch:
    """The seconds of each step of a job."""

    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, step: str) -> None:
        """End the step that began at the last lap."""
        before, self._last = self._last, time.perf_counter()
        self.laps[step] = round(self.laps.get(step, 0) + self._last - before, 3)


def record_run(
    store: Store,
    verb: str,
    name: str,
    *,
    config: Mapping[str, Any],
    inputs: Mapping[str, Any],
    metrics: Mapping[str, Any],
    timings: Mapping[str, float],
) -> None:
    """Add a row, unless one has the same verb, name, config and inputs: an unchanged rerun writes nothing.

    `inputs` holds the hashes of all that the result depends on. Versions and the dataset's hashes are added here.
    """
    run = fingerprint(verb, name, dict(config), dict(inputs))
    with store.editing() as draft:
        earlier = _read(store)
        if run in earlier["run"].to_pylist():
            return
        dataset = {**draft.dataset.inputs, "sources": {s.origin or s.kind: s.digest for s in draft.dataset.sources}}
        documents: list[Mapping[str, Any]] = [config, inputs, timings, metrics, dataset, _versions()]
        row = {
            "run": run,
            "finished": datetime.now(UTC).replace(tzinfo=None),
            "verb": verb,
            "name": name,
            "seconds": round(sum(timings.values()), 3),
            "threads": thread_count(),
            **{column: to_json(dict(document)) for column, document in zip(_DOCUMENTS, documents, strict=True)},
        }
        table, parts = pa.Table.from_pylist([row], _SCHEMA), _intact_parts(store)
        if len(parts) >= _MAX_PARTS:
            table, parts = pa.concat_tables([earlier, table]), []
        draft.tables["runs"] = [*parts, store.files.write_table("runs/part", table)]


def recorded_metrics(
    store: Store, verb: str, name: str, *, config: Mapping[str, Any], inputs: Mapping[str, Any]
) -> dict[str, Any] | None:
    """What that very run found, if it has been made."""
    found = _read(store).filter(pc.field("run") == fingerprint(verb, name, dict(config), dict(inputs)))
    return json.loads(found["metrics"][0].as_py()) if len(found) else None


def _intact_parts(store: Store) -> list[str]:
    # Nothing can rebuild a damaged part, and it must not stop every later job.
    return list(filter(store.files.is_intact, store.manifest.tables.get("runs", [])))


def _read(store: Store) -> pa.Table:
    return pa.concat_tables([_SCHEMA.empty_table(), *map(store.files.read_table, _intact_parts(store))])


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{package: version(package) for package in _PACKAGES}}
