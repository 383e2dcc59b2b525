"""Tables with a row per paper: which column plays which role, and how its cells are parted.

## Your own table of papers

It has a row for each paper, under a header.

| role | usual names | option |
|---|---|---|
| the paper's id | id, paper id, work id, key, eid, pmid; or else the DOI | `--paper-column` |
| DOI | doi, paper doi | `--doi-column` |
| title | title, paper title, display name | `--title-column` |
| year | year, publication year, date | `--year-column` |
| abstract | abstract, summary | `--abstract-column` |
| authors' ids | author ids, authorships.author.id | `--authors-column` |
| authors' names | deduped author names, author full names, authors, author names | `--names-column` |
| references | references, referenced works, internal references, refs | `--references-column` |

- Of the columns that fit a role, the one that is filled and whose references resolve is taken. Two that fit equally
  well stop the ingest. Later batches keep to the first choice.
- Authors go by id if {_WELL_FILLED:%} of them have one, or if the ids are Scopus's or OpenAlex's. Otherwise they go by
  name.
- A row with neither an id nor a DOI is known by its title and year.
- A cell's entries may be separated by `;`, `|`, line breaks, `and`, or commas that are not within names. The cell may
  also be a JSON, Python, R or Parquet list, of nested records too. `--list-separator` names another separator.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from citehop.featurestore.readers.columns import USUAL_NAMES as EDGE_NAMES
from citehop.featurestore.readers.columns import named_column
from citehop.featurestore.readers.delimited import plain_name
from citehop.featurestore.readers.fields import cell_text
from citehop.featurestore.readers.lists import find_separator, is_nested, split_cell
from citehop.featurestore.readers.tables import Tabular, open_table
from citehop.featurestore.readers.works import short_id
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

# By role, the usual plain names in ranks. Names of one rank are equally likely.
_RANKS = {
    "paper": (
        "id paperid workid openalexid articleid publicationid docid paper",
        "key citekey eid lensid pmid",
        "draft draftid submission submissionid submissionnumber manuscriptid",
    ),
    "doi": ("doi paperdoi articledoi itemdoi", "idsdoi doilink doiurl externalidsdoi externalids"),
    "title": ("title papertitle articletitle documenttitle itemtitle", "displayname"),
    "year": ("year publicationyear pubyear yearpublished", "publicationdate date published pubdate issued"),
    "abstract": ("abstract", "abstractnote summary paperabstract abstractinvertedindex"),
    "authors": ("authorids authorsid authorsids authorid authorshipsauthorid",),
    "names": (
        "dedupedauthornames authornamesdeduped dedupedauthors",
        "authorfullnames authorshipsauthordisplayname",
        "authors authornames authorships",
        "author authorname authorshipsrawauthorname",
    ),
    "references": (
        "references referencedworks internalreferences citedreferences referenceids referencedois refs cites",
        "reference cited citedpapers citations outcitations",
    ),
}
ROLES = tuple(_RANKS)
_LIST_ROLES = ("authors", "names", "references")
USUAL_NAMES = frozenset(name for ranks in _RANKS.values() for rank in ranks for name in rank.split())
_MAYBE_COUNTS = {"citations", "cites", "cited"}
_EDGE_ENDS = {*EDGE_NAMES["author"], "citing", "cited"}
_VENDORS_IDS = ("authorsid", "authorshipsauthorid")  # Scopus's and OpenAlex's, which join their other exports
_SMALL, _CAPITAL = "a-zß-öø-ÿąćęłńśşšźżžčřě", "A-ZÀ-ÖØ-ÞĆČĐİŁŘŚŞŠŽŻ"
_NO_PREFIX = "".join(rf"(?<!\b{prefix})" for prefix in ("Mc", "Mac", "De", "Di", "Du", "La", "Van", "El", "Al"))
# By the columns that tell the vendor. Springer puts nothing between names, and PubMed ends its list with a stop.
_VENDORS_NAME_SEPARATORS = (
    ({"itemtitle", "itemdoi", "contenttype"}, re.compile(rf"[;|]|, |(?<=[{_SMALL}.]){_NO_PREFIX}(?=[{_CAPITAL}][^.])")),
    ({"pmid", "firstauthor", "citation"}, re.compile(r"[,;]|\.$")),
)
_WELL_FILLED = 0.95
_ENOUGH_CELLS = 20
# A reference in text has four words in a row, or is the bare year that Scopus writes.
WORDS = re.compile(r"[^\W\d_]{2},? +[^\W\d_][^;|\s]*(?: +[^;|\s]+){2}|(?:^|; *)\(\d{4}\)")

Sample = dict[str, list[Any]]
"""The first cells of each column, by name."""


@dataclass(frozen=True)
class Reading:
    """How tables of one header are read."""

    columns: dict[str, str]  # role → column
    separators: dict[str, re.Pattern[str]]  # for the roles whose cells are lists
    references_are: Literal["ids", "text", "either"]  # "either" leaves it to each cell
    is_parted: bool  # whether an option says what parts the entries


def names_for(role: str) -> list[str]:
    """The plain names that most surely mean this role."""
    return _RANKS[role][0].split()


def is_bibliography(header: Sequence[str], layout: Layout) -> bool:
    """Whether the columns describe papers, and are not just the two ends of an edge."""
    names = set(map(plain_name, header))
    roles = {role for role, ranks in _RANKS.items() if names & set(" ".join(ranks).split()) - _MAYBE_COUNTS}
    if layout.columns.keys() & (set(ROLES) - {"paper"}):
        return True
    if len(names) == 2 and names & {"papers", "items", "works"}:
        return False
    if names & {"authors", "authornames", "authorids", "authorships", "references", "referencedworks", "refs"}:
        return True
    if "references" in roles and roles & {"authors", "names"} and roles & {"paper", "doi"}:
        return True
    if {"title", "year"} <= roles and "author" in names and names & {"key", "itemtype", "abstractnote", "pubdate"}:
        return True  # Zotero and OpenCitations call the list of authors `Author`
    is_edge = names & _EDGE_ENDS or "author" in layout.columns
    return bool(roles & {"title", "abstract", "year"} and roles & {"paper", "doi"} and not is_edge)


def has_titles(header: Collection[str]) -> bool:
    return not set(map(plain_name, header)).isdisjoint(" ".join(_RANKS["title"]).split())


def sample_table(source: Tabular, layout: Layout, other_names: Collection[str], size: int) -> Sample:
    """Empty if the table has no header. `other_names` also mark a row as the header."""
    usual_names = {*USUAL_NAMES, *other_names}
    header, _, chunks, _ = open_table(source, layout, usual_names, announce=False, batch_rows=size)
    if header is None:
        return {}
    sample: Sample = {name: [] for name in header}
    for rows in chunks:
        for name in sample:
            sample[name] = rows.columns[header.index(name)][:size].to_pylist()
        break
    return sample


def choose_reading(where: str, sample: Sample, layout: Layout, earlier: Mapping[str, str]) -> Reading:
    """Give each role the column that an option names, or that it had `earlier`, or that fits best."""
    cells = _Cells(sample, layout.list_separator)
    named = _named_columns(where, sample, layout.columns)
    spelling = {plain_name(name): name for name in sample}
    columns = {role: spelling[plain_name(name)] for role, name in earlier.items() if plain_name(name) in spelling}
    # Batches that went by names once must go on so, or each author would be there twice.
    goes_by_names = "authors" not in named and ("names" in named or ("names" in columns and "authors" not in earlier))
    goes_by_ids = "authors" in named or "authors" in columns
    columns |= named
    for role in ROLES:
        if role not in columns:
            ranks = [[name for name in rank if name not in columns.values()] for rank in cells.candidates(role)]
            worths = {name: cells.worth(role, name, columns) for rank in ranks for name in rank}
            if best := _best(where, role, ranks, worths, sample):
                columns[role] = best
    if "references" in columns and "references" not in named and cells.is_count(columns["references"], columns):
        del columns["references"]
    if {"authors", "names"} <= columns.keys():
        ids, names = (len(cells.entries(role, columns[role])) for role in ("authors", "names"))
        goes_by_ids |= plain_name(columns["authors"]) in _VENDORS_IDS
        if goes_by_names or (not goes_by_ids and ids < _WELL_FILLED * names):
            del columns["authors"]
    needs_ids = "title" not in columns or ("references" in columns and cells.kind_of_references(columns) != "text")
    if any(sample.values()) and needs_ids and not columns.keys() & {"paper", "doi"}:
        raise InputError(
            f"{where}: no column holds the papers' ids or DOIs. The columns are {', '.join(sample)}.\n"
            "Name it with --paper-column."
        )
    return Reading(
        {role: columns[role] for role in ROLES if role in columns},
        {role: cells.separator(role, columns[role]) for role in _LIST_ROLES if role in columns},
        cells.kind_of_references(columns),
        layout.list_separator is not None,
    )


@dataclass(frozen=True)
class _Cells:
    """What a sample's columns would give in one role or another."""

    sample: Sample
    list_separator: str | None

    def candidates(self, role: str) -> list[list[str]]:
        names = [name for name in self.sample if not self._lists_citers(name)]
        return [[name for name in names if plain_name(name) in rank.split()] for rank in _RANKS[role]]

    def _lists_citers(self, name: str) -> bool:
        """Beside `references`, and in Semantic Scholar's records, `citations` are the papers that cite this one."""
        if plain_name(name) != "citations":
            return False
        references = [cells for other, cells in self.sample.items() if plain_name(other) == "references"]
        return any(map(is_nested, self.sample[name])) or any(any(map(cell_text, cells)) for cells in references)

    def _filled(self, name: str) -> list[str]:
        return list(filter(None, map(cell_text, self.sample[name])))

    def separator(self, role: str, name: str) -> re.Pattern[str]:
        are_names = role != "references" and not _holds_ids(self.sample[name])
        if are_names and not self.list_separator:
            header = set(map(plain_name, self.sample))
            for columns, separator in _VENDORS_NAME_SEPARATORS:
                if columns <= header:
                    return separator
        return find_separator(self.sample[name], names=are_names, given=self.list_separator)

    def entries(self, role: str, name: str) -> list[str]:
        if role not in _LIST_ROLES:
            return self._filled(name)
        separator = self.separator(role, name)
        if nested := [cell for cell in self.sample[name] if is_nested(cell)]:
            return [str(entry) for cell in nested for entry in (cell if isinstance(cell, list) else cell.split("}, {"))]
        return [entry for cell in self.sample[name] for entry in split_cell(cell, separator) if entry]

    def worth(self, role: str, name: str, chosen: Mapping[str, str]) -> float:
        """How well filled the column is; for ids and references, first how many references find their paper."""
        filled = len(self.entries(role, name))
        tiebreak = filled / 1e9
        if role == "paper":
            candidates = [other for rank in self.candidates("references") for other in rank]
            references = [chosen["references"]] if "references" in chosen else candidates
            return max((self._resolved(other, [name]) for other in references), default=0) + tiebreak
        if role == "references":
            keys = [chosen[own] for own in ("paper", "doi") if own in chosen]
            return 0 if self._is_named_count(name) else self._resolved(name, keys) + tiebreak
        return filled

    def _resolved(self, references: str, keys: Sequence[str]) -> int:
        known = {short_id(key).lower() for name in keys for key in self.entries("paper", name)}
        cited = [] if self._is_named_count(references) else self.entries("references", references)
        return sum(short_id(entry).lower() in known for entry in cited)

    def _is_named_count(self, name: str) -> bool:
        """A column `Citations` or `Cites` mostly says how many."""
        return plain_name(name) in _MAYBE_COUNTS and all(map(str.isdecimal, self._filled(name)))

    def is_count(self, name: str, chosen: Mapping[str, str]) -> bool:
        """A column with one small number in each cell says how many, unless the papers are numbered."""
        texts = self._filled(name)
        is_numbered = "paper" in chosen and any(map(str.isdecimal, self.entries("paper", chosen["paper"])))
        return len(texts) >= _ENOUGH_CELLS and not is_numbered and all(re.fullmatch(r"\d{1,4}", text) for text in texts)

    def kind_of_references(self, chosen: Mapping[str, str]) -> Literal["ids", "text", "either"]:
        if "references" not in chosen:
            return "ids"
        name = chosen["references"]
        filled = self._filled(name)
        if 4 * sum(bool(WORDS.search(text)) for text in filled) <= len(filled):
            return "either"
        resolved = self._resolved(name, [chosen["paper"]] if "paper" in chosen else [])  # ids may be words too
        return "ids" if 5 * resolved > len(self.entries("references", name)) else "text"


def _holds_ids(cells: Sequence[Any]) -> bool:
    return all(re.search(r"\d", text) for cell in cells if (text := cell_text(cell).strip(";|, ")))


def _named_columns(where: str, sample: Sample, options: Mapping[str, str]) -> dict[str, str]:
    header, roles = list(sample), [role for role in ("author", *ROLES) if role in options]
    named = {role: header[named_column(where, header, len(header), role, options[role])] for role in roles}
    if given := named.pop("authors", None) or named.pop("author", None):
        named["authors" if "names" in named or _holds_ids(sample[given]) else "names"] = given
    return {role: name for role, name in named.items() if role in ROLES}


def _best(where: str, role: str, ranks: list[list[str]], worths: Mapping[str, float], sample: Sample) -> str | None:
    """The column of the first rank that is about as good as any."""
    enough = _WELL_FILLED * max(worths.values(), default=0)
    for rank in ranks:
        good = [name for name in rank if name in worths and worths[name] >= enough > 0]
        if len(good) > 1 and sample[good[0]] != sample[good[1]]:
            raise InputError(
                f"{where}: the columns {good[0]!r} and {good[1]!r} differ, and fit the {role} equally well. "
                f"Choose one with --{role}-column."
            )
        if good:
            return good[0]
    # The sample may be empty where later rows are not. An empty column of ids would hide the names.
    return next((name for name in ranks[0] if role != "authors" and plain_name(name) != "cites"), None)
