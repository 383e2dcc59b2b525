"""Users' text files, compressed or not.

## Limits of the inputs

A dataset holds up to 2³¹ − 2 authors and as many papers. A line of a table or of JSON Lines holds up to
{MAX_LINE_CHARACTERS} characters.

Files other than workbooks, BibTeX and Matrix Market are streamed, so memory follows the ids, texts and vectors that
result, and not the size of the files.
"""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from citehop.featurestore.readers import workbooks
from citehop.schemas.errors import InputError, LimitError

MAX_LINE_CHARACTERS = 1 << 25
_CHUNK_CHARACTERS = 1 << 22


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """With the default encoding, a byte order mark decides between UTF-8 and UTF-16. A workbook is given as CSV."""
    try:
        with io.BufferedReader(pa.input_stream(path)) as stream:
            start = stream.peek(4)[:4]
            if start.startswith(workbooks.SIGNATURES):
                yield io.StringIO(workbooks.sheet_text(path))
            else:
                yield io.TextIOWrapper(stream, json.detect_encoding(start) if encoding == "utf-8" else encoding)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text ({error}). Save it as UTF-8, or name its encoding, as in --encoding cp1252."
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}") from None


def text_chunks(path: Path, encoding: str) -> Iterator[str]:
    """The file in pieces that end where a line ends."""
    with open_text(path, encoding) as file:
        while text := file.read(_CHUNK_CHARACTERS):
            rest = file.readline(MAX_LINE_CHARACTERS)
            if len(rest) == MAX_LINE_CHARACTERS:
                raise LimitError(f"{path}: a line is longer than {MAX_LINE_CHARACTERS:,} characters.")
            yield text + rest


def text_lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, after its number."""
    lines = (line for text in text_chunks(path, encoding) for line in text.removesuffix("\n").split("\n"))
    return ((number, line) for number, line in enumerate(lines, 1) if line and not line.isspace())
