"""The tables that readers yield, and how a user's file is to be read."""

import codecs
from collections.abc import Mapping
from typing import Self

import pyarrow as pa
from pydantic import Field, field_validator

from citehop.schemas.config import Config
from citehop.schemas.errors import LimitError

_ID = pa.string()
_RECORD = {"record": pa.int64()}  # which of a bibliography's records gave the row, from 0
_DETAILS = {"title": pa.string(), "year": pa.int32(), "doi": pa.string(), "abstract": pa.string()}

# A table of attributes has any number of further columns. Each is named by one of these and the attribute's name.
TEXT_PREFIX, LIST_PREFIX = "text:", "list:"
MAX_ATTRIBUTES = 1000

SOURCE_TABLES = {
    "reads": pa.schema({"author": _ID, "paper": _ID, "time": pa.float64()}),
    "cites": pa.schema({"citing": _ID, "cited": _ID, "time": pa.float64(), **_RECORD}),
    "coauthors": pa.schema({"author": _ID, "coauthor": _ID, "time": pa.float64()}),
    "wrote": pa.schema({"author": _ID, "paper": _ID, "time": pa.float64(), **_RECORD}),
    "authors": pa.schema({"author": _ID, "name": pa.string()}),
    "papers": pa.schema({"paper": _ID, **_DETAILS, **_RECORD}),
    # These two describe the ids that other tables bring, and add none.
    "author_attributes": pa.schema({"author": _ID, "name": pa.string()}),
    "paper_attributes": pa.schema({"paper": _ID, **_DETAILS, **_RECORD}),
    "content": pa.schema({"paper": _ID, "vector": pa.list_(pa.float32())}),
    "words": pa.schema({"paper": _ID, "word": pa.int32(), "count": pa.float32()}),
    "aliases": pa.schema({"alias": _ID, "paper": _ID}),  # other ways in which references name a paper
    "deleted": pa.schema({"id": _ID}),  # papers whose records are withdrawn
    "records": pa.schema(
        {
            "paper": _ID,
            **_RECORD,
            "author": pa.string(),  # the name of the first
            "second_author": pa.string(),
            "volume": pa.string(),
            "locator": pa.string(),  # volume and first page, as 12:101
            "updated": pa.string(),
            "replaces_authors": pa.bool_(),
            "replaces_references": pa.bool_(),
        }
    ),
    # What each reference in text says of its work. In `cites`, the text is that work's id.
    "citations": pa.schema(
        {
            "text": _ID,
            "surname": pa.string(),
            "year": pa.int32(),
            "title": pa.string(),
            "locator": pa.string(),
            "doi": pa.string(),
            # These two are filled only where the reference names a journal and no title. `title` is then the journal.
            "volume": pa.string(),
            "byline": pa.string(),  # the first author's initial and the second's surname, as `e irwin`
        }
    ),
    "omissions": pa.schema({"what": pa.string(), "count": pa.int64()}),  # what a reader left out
}
"""What a reader may yield, by table. Ids are text; a column that a batch lacks is null."""

DATES = {b"times": b"dates"}
"""The metadata of a table whose times were written as dates. Its seconds would otherwise pass for plain numbers."""

ENDS = {
    "reads": {"author": "author", "paper": "paper"},
    "cites": {"citing": "paper", "cited": "paper"},
    "coauthors": {"author": "author", "coauthor": "author"},
    "wrote": {"author": "author", "paper": "paper"},
    "authors": {"author": "author"},
    "papers": {"paper": "paper"},
    "content": {"paper": "paper"},
    "words": {"paper": "paper"},
}
"""Each table's id columns, and the vocabulary that each belongs to."""


def check_attribute_count(side: str, count: int) -> None:
    if count > MAX_ATTRIBUTES:
        raise LimitError(f"The {side}s have over {MAX_ATTRIBUTES:,} columns, which is the limit. Remove some.")


class Layout(Config):
    """Overrides for what a table reader would work out by itself."""

    header: bool | None = None
    separator: str | None = Field(default=None, min_length=1)
    list_separator: str | None = Field(default=None, min_length=1)  # within a cell of authors or references
    encoding: str = "utf-8"
    columns: dict[str, str] = Field(default_factory=dict)  # role → a column's name, or its number from 1

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            "".encode(encoding)  # `lookup` also knows codecs that are not for text
            return codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"{encoding!r} is unknown; usual ones are utf-8, cp1252 and latin-1") from None

    @classmethod
    def of(
        cls,
        header: bool | None,
        separator: str | None,
        encoding: str | None,
        columns: Mapping[str, str | int] | None,
        list_separator: str | None = None,
    ) -> Self:
        named = {role: str(column) for role, column in (columns or {}).items() if column is not None}
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator)
        given = {"header": header, "separator": separator, "list_separator": list_separator, "encoding": encoding}
        return cls.parse({**given, "columns": named}, "Reading")
