"""What every reader gives to `ingest`."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from citehop.featurestore.files import hash_file
from citehop.featurestore.readers.batches import as_before
from citehop.featurestore.readers.edges import read_edges
from citehop.featurestore.readers.tables import Tabular
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import InputError
from citehop.schemas.manifest import Source
from citehop.schemas.tables import ENDS, Layout

Batches = Iterable[tuple[str, pa.Table]]
"""Pieces of the tables in `SOURCE_TABLES`, each with its table's name."""

# Kinds of input, beside the names of the tables. Stores keep them.
BIBLIOGRAPHY = "bibliography"
BY_ROW = "content by row"
IN_FOLDER = "folder "  # starts the kind of each file of a folder whose ids are positions


@dataclass(frozen=True)
class Input:
    """Something to ingest. It takes the place of an earlier input of the same origin."""

    origin: str
    kind: str
    digest: str | None  # None for a table in memory, which is known by what it holds
    read: Callable[[], Batches]
    sole: bool = False  # it takes the place of every earlier input of its kind
    columns: Mapping[str, str] = field(default_factory=dict)  # of a bibliography table, role → column
    header: Sequence[str] = ()  # this and the options are kept for later batches
    column_options: Mapping[str, str] = field(default_factory=dict)


def digest_files(paths: Sequence[Path], options: Any = None) -> str:
    """A hash of these files' bytes and of the options that they are read with."""
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path}: no such file.")
    return fingerprint([hash_file(path) for path in paths], options)


def origin_and_digest(source: object, options: Any) -> tuple[str, str | None]:
    """Those of the `Input` of a file that is read with these options, or of a table in memory."""
    if not isinstance(source, str | os.PathLike):
        return "", None
    return str(Path(source).resolve()), digest_files([Path(source)], options)


def files_by_stem(folder: Path, stems: Mapping[str, str]) -> dict[str, Path]:
    """By role, the file in `folder` whose name up to its first dot is that role's stem, in any letter case."""
    files = sorted(filter(Path.is_file, folder.iterdir())) if folder.is_dir() else []
    found = {}
    for role, stem in stems.items():
        fits = [file for file in files if file.name.lower().partition(".")[0] == stem]
        fits = [file for file in fits if file.name.lower() in (f"{stem}.txt", f"{stem}.dat", f"{stem}.pkl")] or fits
        if len(fits) > 1:
            raise InputError(f"{folder} holds both {fits[0].name} and {fits[1].name}. Move one away.")
        if fits:
            found[role] = fits[0]
    return found


def edge_list(
    relation: str,
    source: Tabular,
    layout: Layout,
    held: Sequence[Source] = (),
    *,
    sole: bool = False,
    third: str | None = None,
    numbered: bool = False,
) -> Input:
    """One relation, from an edge list or a table. It is read as the `held` sources with its header were."""
    ends, earlier = list(ENDS[relation]), [old for old in held if old.kind == relation]
    layout, header, options = as_before(source, layout, earlier, ends, ["time", "label"])

    def read() -> Batches:
        edges = read_edges(source, ends, ["time"], layout, third=third, numbered=numbered, only_edges=True)
        return ((relation, table) for table in edges)

    origin, digest = origin_and_digest(source, [layout, third])
    return Input(origin, relation, digest, read, sole, header=header, column_options=options)
