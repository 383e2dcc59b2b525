"""CiteULike's layout: line i of a file lists, after their count, the papers or words of reader or paper i."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.inputs import IN_FOLDER, Batches, Input, digest_files, files_by_stem
from citehop.featurestore.readers.textfiles import text_chunks
from citehop.schemas.errors import InputError
from citehop.schemas.tables import ENDS, Layout

_STEMS = {"reads": "users", "cites": "citations", "words": "mult"}
_ID, _WORD = r"\d{1,9}", r"\d{1,9}:\d{1,9}(\.\d+)?"


def adjacency_files(folder: Path) -> dict[str, Path]:
    """The layout's files in `folder` by table. Empty if it is not that layout."""
    found = {name: file for name, file in files_by_stem(folder, _STEMS).items() if ".dat" in file.name.lower()}
    return found if "reads" in found else {}


def adjacency_inputs(files: dict[str, Path], layout: Layout) -> list[Input]:
    return [
        Input(str(file.resolve()), IN_FOLDER + name, digest_files([file], "lists"), partial(_read, name, file, layout))
        for name, file in files.items()
    ]


def _read(name: str, path: Path, layout: Layout) -> Batches:
    (owner, side), *others = ENDS[name].items()
    for numbers, owners, entries in _lists(path, layout, _WORD if name == "words" else _ID):
        yield f"{side}s", pa.table({side: numbers})  # one with an empty list exists too
        if name == "words":
            pairs = pc.split_pattern(entries, ":")
            yield name, pa.table({owner: owners, "word": pc.list_element(pairs, 0), "count": pc.list_element(pairs, 1)})
        else:
            yield name, pa.table({owner: owners, others[0][0]: entries.cast(pa.int64())})


def _lists(path: Path, layout: Layout, entry: str) -> Iterator[tuple[np.ndarray, np.ndarray, pa.Array]]:
    """In pieces: the lines' numbers from 0, the line of each entry, and the entries."""
    seen = 0
    chunks = text_chunks(path, layout.encoding)
    following = next(chunks, None)
    while following is not None:
        text, following = following, next(chunks, None)
        text = text.removesuffix("\n") if following else text.rstrip(" \t\n\x1a")
        lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten())
        # A line's position is its id, so a blank line cannot be skipped.
        valid = pc.match_substring_regex(lines, rf"^{_ID}(\s+{entry})*$").to_numpy(zero_copy_only=False)
        cells = pc.ascii_split_whitespace(lines)
        lengths = np.diff(cells.offsets.to_numpy()) - 1
        if valid.all():
            valid = pc.list_element(cells, 0).cast(pa.int64()).to_numpy() == lengths
        if not valid.all():
            raise InputError(
                f"{path}, line {seen + valid.argmin() + 1}: expected a count and that many "
                f"{'ids' if entry == _ID else 'of word:frequency'}. Mend the line; an empty list is written 0."
            )
        numbers = seen + np.arange(len(lines))
        yield numbers, numbers.repeat(lengths), pc.list_slice(cells, 1).flatten()
        seen += len(lines)
