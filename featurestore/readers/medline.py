"""PubMed's own export, MEDLINE text (`.nbib`): a field to a line, under a tag of up to four letters."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from citehop.featurestore.readers.textfiles import text_lines
from citehop.featurestore.readers.works import Work, any_year
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

MAPPING = "paper ← PMID; doi ← AID or LID; title ← TI; year ← DP; abstract ← AB; names ← FAU, else AU"

_FIELD = re.compile(r"(?=.{4}-)([A-Z][A-Z0-9]{1,3}) *-(?: |$)(.*)")
_ATTRIBUTES = {"JT": "journal", "OT": "keywords", "MH": "mesh_subjects", "AD": "affiliations", "PT": "type"}


def is_medline(start: str) -> bool:
    return bool(re.search(r"(?m)^PMID- \d", start))


def read_medline(path: Path, layout: Layout) -> Iterator[Work]:
    record: dict[str, list[str]] = defaultdict(list)
    tag = ""
    for number, line in text_lines(path, layout.encoding):
        line = line.lstrip("\ufeff").replace("\xa0", " ").rstrip()
        field = _FIELD.match(line)
        if field and field[1] == "PMID":
            if record:
                yield _work(record)
            record = defaultdict(list)
        elif not (record and line):  # what precedes the first record is a title
            continue
        if field:
            tag = field[1]
            record[tag].append(field[2].strip())
        elif line[0].isspace():
            record[tag][-1] += f" {line.strip()}"
        else:
            raise InputError(f"{path}, line {number}: this is neither a MEDLINE field nor indented. Mend or remove it.")
    if record:
        yield _work(record)


def _work(record: Mapping[str, list[str]]) -> Work:
    def value(*tags: str) -> str:
        return next((" ".join(record[tag]) for tag in tags if record[tag]), "")

    doi = next((text.removesuffix(" [doi]") for text in record["AID"] + record["LID"] if text.endswith(" [doi]")), "")
    described = (value("PMID"), doi, value("TI", "BTI"), any_year(value("DP")), value("AB"))
    authors = [("", name) for name in record["FAU"] or record["AU"]]
    attributes = {name: "; ".join(record[tag]) for tag, name in _ATTRIBUTES.items() if record[tag]}
    return Work(*described, authors, None, volume=value("VI"), pages=value("PG"), attributes=attributes)
