"""The files that a user's SQL reads and writes. DuckDB can allow folders, but cannot make one read-only."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from citehop.featurestore.protection import Protected
from citehop.schemas.deferred import duckdb
from citehop.schemas.errors import ConfigError

_BEFORE_A_FILE = {"from", "join", "describe", "summarize", "pivot", "unpivot", "(", "[", ","}
_BEFORE_A_VERB = {"", ";", ")", "as", "explain", "analyze", "analyse", "verbose"}
_WRITING_SETTINGS = {"log_query_path", "profile_output", "profiling_output", "storage_path"}
_WRITING_WORDS = ("copy", "export", "attach", *_WRITING_SETTINGS)


class Token(NamedTuple):
    text: str
    is_string: bool
    depth: int  # of brackets

    @property
    def word(self) -> str:
        """A keyword, name or operator in lower case. A string has its quotes, so it is never taken for one."""
        return self.text.lower()

    @property
    def plain_string(self) -> str | None:
        return self.text[1:-1].replace("''", "'") if self.is_string and self.text.startswith("'") else None


_END = Token("", False, 0)


def check_writes(sql: str, parameters: Any, protected: Protected) -> None:
    """Refuse SQL that would write over a protected file, or over one that it has read."""
    if not any(word in sql.lower() for word in _WRITING_WORDS):
        return
    earlier: list[Token] = []
    for statement in _statements(sql):
        earlier += statement
        for target in _targets(statement):
            read = _files_named([token for token in earlier if token is not target], parameters)
            path = target.plain_string or ""
            if path:  # ATTACH '' is in memory
                protected.with_inputs(read).check(path.removeprefix("file://").removeprefix("file:"))


def files_read(sql: str, parameters: Any) -> list[str]:
    """The existing files that the query names where a table could stand."""
    return _files_named([token for statement in _statements(sql) for token in statement], parameters)


def repeatable_part(sql: str) -> str | None:
    """If the SQL may be stopped and started again: its query, without the COPY or CREATE that writes the result."""
    if "/dev/" in sql:  # a pipe can be read only once
        return None
    if all(statement.type.name in ("SELECT", "SET") for statement in duckdb.extract_statements(sql)):
        return sql
    statement, *others = filter(None, _statements(sql))
    words = [token.word if token.depth == 0 else "" for token in statement]
    if others or words[0] not in ("copy", "create"):
        return None
    if words[:2] == ["copy", "("]:
        return "\n".join(token.text for token in statement[2 : words.index(")")])
    return "\n".join(token.text for token in statement[words.index("as") + 1 :]) if "as" in words else None


def columns_taken(sql: str) -> Iterator[tuple[str, str]]:
    """The set and the column of each `features('SET', …)['COLUMN']` or `features('SET', …).COLUMN`."""
    if not re.search(r"\)\s*[\[.]", sql):  # a long list of VALUES is slow to take apart
        return
    tokens = [token for statement in _statements(sql) for token in statement] + [_END] * 3
    for at, call in enumerate(tokens[:-3]):
        bracket, name, comma = tokens[at + 1 : at + 4]
        if (call.word, bracket.word, comma.word) != ("features", "(", ",") or name.plain_string is None:
            continue
        end = next(after for after in range(at + 2, len(tokens)) if tokens[after].depth <= bracket.depth)
        mark, column, following = [*tokens[end + 1 : end + 4], _END, _END][:3]
        if (mark.word, following.word) == ("[", "]") and column.plain_string is not None:
            yield name.plain_string, column.plain_string
        elif mark.word == "." and following.word != "(":
            yield name.plain_string, column.text.strip('"')


def _statements(sql: str) -> list[list[Token]]:
    encoded = sql.encode(errors="replace")  # DuckDB counts positions in bytes
    found = duckdb.tokenize(encoded.decode())
    ends = [start for start, _ in found[1:]] + [len(encoded)]
    statements: list[list[Token]] = [[]]
    depth = 0
    for (start, kind), end in zip(found, ends, strict=False):
        text = encoded[start:end].decode(errors="replace").strip()
        if text == ";":
            statements.append([])
        elif kind.name != "comment":
            depth -= text == ")"
            statements[-1].append(Token(text, kind.name == "string_const", depth))
            depth += text == "("
    return statements


def _targets(statement: list[Token]) -> Iterator[Token]:
    """The names of what the statement writes. EXPLAIN ANALYZE and PREPARE may stand before its verb."""
    for at, token in enumerate(statement):
        rest = statement[at + 1 :]
        may_be_verb = (statement[at - 1] if at else _END).word in _BEFORE_A_VERB
        verb = token.word if may_be_verb else ""
        words = [other.word if other.depth == token.depth else "" for other in rest]
        after_to = rest[words.index("to") + 1 :] if "to" in words else None
        if verb == "copy" and after_to is not None and words[:2] != ["from", "database"]:
            yield _quoted_name(after_to, "COPY")
        elif verb == "export" and words[:1] == ["database"]:
            yield _quoted_name(rest[1:] if after_to is None else after_to, "EXPORT")
        elif statement[0].word == token.word == "attach" or (verb == "attach" and _is_string(rest)):
            while rest and rest[0].word in ("or", "replace", "if", "not", "exists", "database"):
                rest = rest[1:]
            yield _quoted_name(rest, "ATTACH")
        elif token.word.strip('"') in _WRITING_SETTINGS and _is_string(rest[1:]):
            yield _quoted_name(rest[1:], token.word)


def _is_string(tokens: list[Token]) -> bool:
    return bool(tokens) and tokens[0].is_string


def _quoted_name(tokens: list[Token], verb: str) -> Token:
    """A name that is computed could turn out to be any file."""
    if not tokens or tokens[0].plain_string is None or _is_string(tokens[1:]):
        raise ConfigError(f"Give {verb} its file as one name in single quotes, such as 'result.csv'.")
    return tokens[0]


def _files_named(tokens: list[Token], parameters: Any) -> list[str]:
    values = parameters.values() if isinstance(parameters, Mapping) else parameters or ()
    names = [value for value in values if isinstance(value, str)]
    for at, token in enumerate(tokens[1:], 1):
        if tokens[at - 1].word in _BEFORE_A_FILE:
            dotted = "".join(part.text for part in tokens[at : at + 3])  # FROM list.csv
            names += [token.plain_string] if token.plain_string else [token.text.strip('"'), dotted]
    patterns = [name for name in names if "." in name or "/" in name]
    # Text in brackets may be no file's name at all, and ** could then walk the whole disk for nothing.
    has_reader = any(token.word.startswith(("read_", "parquet_")) for token in tokens)
    tables = {token.plain_string for before, token in pairwise(tokens) if before.word in ("from", "join")}
    return [file for pattern in patterns for file in _matching(pattern, deep=has_reader or pattern in tables)]


def _matching(pattern: str, *, deep: bool) -> Iterator[str]:
    if "\0" not in pattern:
        pattern = os.path.expanduser(pattern)  # noqa: PTH111 (`Path.expanduser` raises for an unknown user)
        found = glob.iglob(pattern, recursive=deep)  # noqa: PTH207 (it may be absolute)
        yield from (file for file in found if Path(file).is_file())
