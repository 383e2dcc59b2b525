"""What the files and folders that a user names hold.

## What ingest reads

`ingest` recognises the form of each file, says how it reads it, and changes nothing unless everything can be read. A
refusal names the file, the line and a remedy. The account at the end says how many records were read, what share of the
references lead to a record, and what was left out and why.

| you give | the store gets |
|---|---|
| [Edge lists] | The relations that you name. A bare path that is no bibliography is read as `--reads` |
| [Bibliographies] | `wrote`, `cites`, titles, years and content. `reads` and `coauthors` follow from those |
| [Tables of attributes] | More columns of `papers` or `authors` |
| [Content vectors] | A vector for each paper |
| [Folders of numbered ids] | The relations, the content and the pairs to score that the folder holds |

In any other folder, every bibliography at any depth is read, and the other data files are listed as left out.

### Folders of numbered ids

- The course's layout has the reads in `bipartite_train_ann.txt`. It may have citations in `paper_file_ann.txt`,
  co-authors in `author_file_ann.txt`, the pair set `test` in `bipartite_test_ann.txt`, and content in `feature.pkl`.
- CiteULike's layout has `users.dat`, and may have `citations.dat` and `mult.dat`. Line *i* has a count, and then the
  ids (or `word:frequency`) of reader or paper *i*.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from citehop.featurestore.files import LOCK
from citehop.featurestore.readers import bibfiles, bibliography, jsonworks, medline, wos
from citehop.featurestore.readers.adjacency import adjacency_files, adjacency_inputs
from citehop.featurestore.readers.course import course_files, course_inputs
from citehop.featurestore.readers.graphfiles import open_graph_file
from citehop.featurestore.readers.inputs import BIBLIOGRAPHY, Batches, Input, digest_files, edge_list, origin_and_digest
from citehop.featurestore.readers.paperrows import read_bibliography
from citehop.featurestore.readers.tables import PARQUET_SUFFIXES, Tabular, source_name
from citehop.featurestore.readers.textfiles import open_text, text_chunks
from citehop.featurestore.readers.vectors import MATRIX_SUFFIXES, content_input
from citehop.featurestore.readers.works import Work
from citehop.featurestore.readers.worktables import Piece, pieces_of, source_tables
from citehop.schemas.errors import InputError
from citehop.schemas.manifest import Source
from citehop.schemas.progress import log, progress
from citehop.schemas.tables import Layout

_DATA_FILE = re.compile(
    r"[^.]*|.*\.(csv|tsv|tab|txt|isi|ciw|bib|ris|nbib|json|jsonl|ndjson|parquet|pq|gz|bz2|zst|xls[xmb]?|ods|zip)"
)
_ABOUT_DATA = re.compile(r"(manifest|readme|license|release_notes)(\.\w+)?")
_SAMPLE_ROWS = 5000
_WOS = ("Web of Science records", wos.MAPPING)
# How the forms that are not read begin, and what to say of each.
_UNREAD = {
    r"(?m)^#\*.*\n(?:#.*\n)*?#index|^#index.*\n#\*": "AMiner's old text form. Download v12 or later, which is JSON",
    r"Scopus\nEXPORT DATE": "a plain text export of Scopus. Export CSV with references",
    r"(?m)^%0 [A-Z].*\n%\w ": "EndNote's tagged form. Export RIS or BibTeX",
    r"(?i)\A\s*<(\?xml|!DOCTYPE|html)": "XML or HTML. Export CSV, RIS or BibTeX with authors and references",
}


@dataclass
class Recognised:
    inputs: list[Input] = field(default_factory=list)
    test: Path | None = None  # pairs to score


def recognise(sources: Sequence[Tabular], layout: Layout, held: Sequence[Source], *, has_content: bool) -> Recognised:
    """The inputs in `sources`, with a note of how each is read. Tables keep to the columns of the `held` ones."""
    found, exports = Recognised(), _Exports(layout)
    folders: list[Path] = []
    for source in sources:
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        if path and not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        if path and (files := course_files(path)):
            if has_content:
                files.pop("content", None)
            found.inputs += course_inputs(files, layout)
            found.test = files.get("test")
            folders.append(path)
        elif path and (files := adjacency_files(path)):
            log.info("%s: CiteULike lists: %s.", path, "; ".join(f"{name} ← {f.name}" for name, f in files.items()))
            found.inputs += adjacency_inputs(files, layout)
            folders.append(path)
        elif path and path.is_dir():
            exports.add_folder(path)
        elif path and path.suffix.lower() in MATRIX_SUFFIXES:
            found.inputs.append(content_input(path, layout))
        elif not exports.add(path or source, _SAMPLE_ROWS // len(sources)):
            found.inputs.append(_unnamed_edges(path or source, layout, held))
    if len({folder.resolve() for folder in folders}) > 1:
        raise InputError(f"{folders[0]} and {folders[1]} each number their papers from 0. Give each its own --store.")
    found.inputs += exports.inputs({role: name for old in held for role, name in old.columns.items()})
    return found


def recognise_works(source: Tabular, layout: Layout, earlier: Mapping[str, str]) -> list[Input]:
    """The inputs in a file, folder or table that is known to list papers, such as drafts."""
    if inputs := works_in(source, layout, earlier):
        return inputs
    raise InputError(
        f"{source_name(source)} is no list of papers. Give BibTeX, RIS, or a table whose header has the columns "
        "id and title, and if you like abstract, authors and references."
    )


def works_in(source: Tabular, layout: Layout, earlier: Mapping[str, str]) -> list[Input]:
    """The same, or none if it holds no records of papers."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path and not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    exports = _Exports(layout, lists_papers=True)
    if path and path.is_dir():
        exports.add_folder(path)
    else:
        exports.add(path or source, _SAMPLE_ROWS)
    return exports.inputs(earlier)


def _unnamed_edges(source: Tabular, layout: Layout, held: Sequence[Source]) -> Input:
    start = _start(source, layout) if isinstance(source, Path) else ""
    if isinstance(source, Path) and jsonworks.is_json(source, start):
        raise InputError(
            f"{source} is JSON, but holds no works of OpenAlex, Semantic Scholar, Crossref, Lens or AMiner. "
            "Save the records as a table with a row per paper."
        )
    if form := _unread_form(start):
        raise InputError(f"{source} is not read: it is {form}.")
    if re.match(r'"?oci\b.*\bciting\b.*\bcited\b', start):
        log.info("%s: read as OpenCitations' (citing, cited) edges.", source_name(source))
        return edge_list("cites", source, layout, held)
    log.info("%s: read as (author, paper) edges; --cites, --coauthors and --wrote name others.", source_name(source))
    return edge_list("reads", source, layout, held)


def _unread_form(start: str) -> str | None:
    return next((form for pattern, form in _UNREAD.items() if re.search(pattern, start)), None)


class _Exports:
    """Bibliographies in any form. Batches of one form are announced once, and tables of one header read alike."""

    def __init__(self, layout: Layout, *, lists_papers: bool = False) -> None:
        self._layout = layout
        self._lists_papers = lists_papers  # then a table with titles is no edge list, whatever else it has
        self._records: dict[tuple[str, str], list[Input]] = defaultdict(list)  # by form and mapping
        self._tables: dict[frozenset[str], list[tuple[Tabular, bibliography.Sample]]] = defaultdict(list)

    def add_folder(self, folder: Path) -> None:
        files = list(_data_files(folder))
        rows = _SAMPLE_ROWS // max(len(files), 1)
        others = [file for file in progress(files, "recognise", unit="files") if not self.add(file, rows)]
        if len(others) == len(files):
            raise InputError(
                f"{folder} holds neither a bibliography, nor the course's or CiteULike's files. "
                "Name edge lists with --reads, --cites and --coauthors."
            )
        if others:
            names = ", ".join(str(file.relative_to(folder)) for file in others[:10])
            log.info("%s: left out %d file(s) that are no bibliography: %s.", folder, len(others), names)

    def add(self, source: Tabular, sample_rows: int) -> bool:
        """Whether it is a bibliography."""
        layout = self._layout
        if isinstance(source, Path) and (is_records := self._add_records(source)) is not None:
            return is_records
        sample = bibliography.sample_table(source, layout, wos.USUAL_NAMES, max(sample_rows, 50))
        if isinstance(source, Path) and wos.is_wos_header(sample) and not layout.columns:
            self._add_form(source, _WOS, partial(wos.read_wos, source, "", layout))
            return True
        is_about_others = any(map(jsonworks.is_other_entity, sample.get("id", [])[:1]))
        is_titled = self._lists_papers and bibliography.has_titles(sample)
        if not sample or is_about_others or not (is_titled or bibliography.is_bibliography(list(sample), layout)):
            return False
        self._tables[frozenset(sample)].append((source, sample))
        return True

    def _add_records(self, path: Path) -> bool | None:
        """Whether a file that is no table is a bibliography. None if it may be a table."""
        layout = self._layout
        if path.name.lower().startswith("deleted_ids"):
            self._records["OpenAlex deletions", "these works are left out"].append(_deletions(path, layout))
            return True
        start = _start(path, layout)
        if jsonworks.is_json(path, start):
            if form := jsonworks.json_form(path, start, layout):
                read = partial(jsonworks.read_json_works, path, start, layout)
                self._records[form].append(_works(path, read, layout.encoding))
            return bool(form)
        if wos.is_tagged(start) or wos.is_wos_header(start.partition("\n")[0].split("\t")):
            self._add_form(path, _WOS, partial(wos.read_wos, path, start, layout))
        elif medline.is_medline(start):
            self._add_form(path, ("MEDLINE", medline.MAPPING), partial(medline.read_medline, path, layout))
        elif bibfiles.is_ris(start):
            self._add_form(path, ("RIS", bibfiles.RIS_MAPPING), partial(bibfiles.read_ris, path, layout))
        elif bibfiles.is_bibtex(path, start):
            self._add_form(path, ("BibTeX", bibfiles.BIBTEX_MAPPING), partial(bibfiles.read_bibtex, path, layout))
        else:
            return False if start and (_unread_form(start) or open_graph_file(path, layout)) else None
        return True

    def _add_form(self, path: Path, form: tuple[str, str], read: Callable[[], Iterable[Work]]) -> None:
        self._records[form].append(_works(path, _in_pieces(read), self._layout.encoding))

    def inputs(self, earlier: Mapping[str, str]) -> list[Input]:
        groups = dict(self._records)
        for tables in self._tables.values():
            pooled = {name: [cell for _, sample in tables for cell in sample[name]] for name in tables[0][1]}
            reading = bibliography.choose_reading(source_name(tables[0][0]), pooled, self._layout, earlier)
            earlier = {**earlier, **reading.columns}
            mapping = "; ".join(f"{role} ← {name}" for role, name in reading.columns.items())
            for source, _ in tables:
                read = partial(read_bibliography, source, self._layout, reading)
                groups.setdefault(("a bibliography table (--ROLE-column overrides)", mapping), []).append(
                    _works(source, _in_pieces(read), [self._layout, reading.columns], reading.columns)
                )
        for (form, mapping), inputs in groups.items():
            others = f" and {len(inputs) - 1:,} more" if len(inputs) > 1 else ""
            log.info("%s%s: %s: %s.", Path(inputs[0].origin).name or "The table", others, form, mapping)
        return [given for inputs in groups.values() for given in inputs]


def _in_pieces(read: Callable[[], Iterable[Work]]) -> Callable[[], Iterable[Piece]]:
    return lambda: pieces_of(read())


def _works(
    source: Tabular, read: Callable[[], Iterable[Piece]], options: Any, columns: Mapping[str, str] | None = None
) -> Input:
    def batches() -> Batches:
        return source_tables(read(), source_name(source))

    origin, digest = origin_and_digest(source, options)
    return Input(origin, BIBLIOGRAPHY, digest, batches, columns=columns or {})


def _deletions(path: Path, layout: Layout) -> Input:
    def read() -> Batches:
        for text in text_chunks(path, layout.encoding):
            yield "deleted", pa.table({"id": pa.array(re.findall(r"\bW\d+", text), pa.string())})

    return Input(str(path.resolve()), "deletions", digest_files([path]), read)


def _start(path: Path, layout: Layout) -> str:
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return ""
    with open_text(path, layout.encoding) as file:
        return file.read(4096)


def _data_files(folder: Path) -> Iterator[Path]:
    """In order of name, so that a snapshot's later updates come later. Hidden files and stores are passed over."""
    for path in sorted(folder.iterdir()):
        name = path.name.lower()
        if name.startswith((".", "_", "~$")) or _ABOUT_DATA.fullmatch(name):
            continue
        if path.is_dir():
            is_store = (path / LOCK).exists() or ((path / "sources").is_dir() and (path / "dataset").is_dir())
            if not is_store and not folder.resolve().is_relative_to(path.resolve()):
                yield from _data_files(path)
        elif _DATA_FILE.fullmatch(name):
            yield path
