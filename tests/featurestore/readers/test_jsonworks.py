import gzip
import json

import pytest

from citehop.featurestore.readers import jsonworks, textfiles
from citehop.schemas.errors import InputError

URL = "https://openalex.org/"


def work(number, authors, references, **fields):
    return {
        "id": f"{URL}W{number}",
        "doi": f"https://doi.org/10.1000/w{number}",
        "title": f"Title {number}",
        "publication_year": 2000 + number,
        "authorships": [{"author": {"id": f"{URL}A{a}", "display_name": f"Author {a}"}} for a in authors],
        "referenced_works": [f"{URL}W{cited}" for cited in references],
        "abstract_inverted_index": None,
        **fields,
    }


WORKS = [work(1, [1, 9999999999], [9], abstract_inverted_index={"b": [1], "a": [0, 2]}), work(2, [1, 2], [1])]
WORKS[1]["authorships"] += [{"author": {}}, {"author": {"id": None}}, {"author": {"id": f"{URL}A5317838346"}}]
READS = [("A1", "W1"), ("A1", "W9"), ("A2", "W1")]


def lines(works):
    return "".join(json.dumps(one) + "\n" for one in works)


@pytest.mark.parametrize(
    "text",
    [
        lines(WORKS),
        json.dumps(WORKS),
        json.dumps({"meta": {}, "results": [*WORKS, WORKS[0]]}, indent=1),
        lines({"page": i, "results": [one]} for i, one in enumerate(WORKS)),
    ],
    ids=["lines", "array", "page", "a page per line"],
)
def test_openalex_json(write, ingest, text):
    rows = ingest(write("works.json", text))
    assert rows("SELECT author, paper FROM reads") == READS
    assert rows("FROM authors") == [("A1", "Author 1"), ("A2", "Author 2")]
    assert rows("SELECT max(count) FROM cites") == [(1,)]
    assert rows("FROM papers") == [
        ("W1", "Title 1", 2001, "10.1000/w1", "a b a"),
        ("W2", "Title 2", 2002, "10.1000/w2", None),
        ("W9", None, None, None, None),
    ]


def test_a_snapshot_takes_updates_and_deletions(write, ingest):
    old = [work(1, [1], [9, 3], title="Draft"), work(3, [3], [1])]
    write("works/updated_date=2020-01-01/part_000.gz", gzip.compress(lines(old).encode()))
    write("works/updated_date=2021-01-01/part_000.gz", gzip.compress(lines(WORKS).encode()))
    write("authors/part_000.gz", gzip.compress(lines([{"id": f"{URL}A1", "display_name": "Author 1"}]).encode()))
    write("works/deleted_ids.csv", f"work_id,deleted_date\n{URL}W3,2022-01-01\n")
    rows = ingest(write("manifest.json", '{"entries": []}').parent)
    assert rows("SELECT author, paper FROM reads") == READS
    assert rows("SELECT title FROM papers") == [("Title 1",), ("Title 2",), (None,)]


def test_processes_share_a_large_file(write, ingest, monkeypatch):
    monkeypatch.setattr(jsonworks, "_LARGE_FILE", 0)
    monkeypatch.setattr(textfiles, "_CHUNK_CHARACTERS", 1)
    text = lines([work(2, [7], [8]), *WORKS])
    assert ingest(write("a.jsonl", text), threads=2)("SELECT author, paper FROM reads") == READS
    with pytest.raises(InputError, match="line 3: not valid JSON"):
        ingest(write("b.jsonl", text[:-20]), threads=2)


def test_a_corrected_work_replaces_the_earlier_copy(write, ingest):
    wrong = work(2, [1, 7], [8], title="Zzz", updated_date="2020-01-01")
    right = WORKS[1] | {"updated_date": "2021-01-01"}
    for files in ([[WORKS[0], wrong, WORKS[1]]], [[WORKS[0], wrong], [WORKS[1]]], [[WORKS[0], right], [wrong]]):
        rows = ingest(*(write(f"{i}.jsonl", lines(works)) for i, works in enumerate(files)), replace=True)
        assert rows("SELECT author, paper FROM reads") == READS
        assert rows("SELECT title FROM papers") == [("Title 1",), ("Title 2",), (None,)]


def test_a_copy_replaces_only_the_fields_that_it_gives(write, ingest):
    ingest(write("a.jsonl", lines(WORKS)))
    only_authors = {name: work(2, [3], [])[name] for name in ("id", "authorships")}
    rows = ingest(write("b.jsonl", lines([only_authors, work(1, [1], [])])))
    assert rows("SELECT author, paper FROM reads") == [("A3", "W1")]
    rows = ingest(write("c.csv", f"Work ID,Title,Author IDs,Year\n{URL}W2,Title 2,A4,2002\n"))
    assert rows("SELECT author, paper FROM reads") == [("A3", "W1"), ("A4", "W1")]


def test_an_authorship_without_an_id_goes_by_name(write, ingest, caplog):
    authorships = [{"author": {"id": None, "display_name": "Cy Cole"}}, {"author": {}, "raw_author_name": "Di Dale"}]
    with caplog.at_level("INFO", "citehop"):
        rows = ingest(write("a.jsonl", lines([WORKS[0], work(2, [], [1], authorships=authorships)])))
    assert rows("SELECT author, paper FROM reads") == [("A1", "W9"), ("Cy Cole", "W1"), ("Di Dale", "W1")]
    assert "2 of the authors have no id" in caplog.text


def test_openalex_csv_and_other_forms_join_by_id_and_doi(write, ingest):
    header = "id,display_name,publication_year,authorships.author.id,referenced_works\n"
    ingest(write("1.jsonl", lines(WORKS[:1])))
    rows = ingest(write("2.csv", f"{header}{URL}W2,Title 2,2002,{URL}A1|{URL}A9999999999|{URL}A2,{URL}W1\n"))
    assert rows("SELECT author, paper FROM reads") == READS
    rows = ingest(write("3.csv", "doi,authors,references\n10.1000/x,Author X,10.1000/W1\n"))
    assert rows("SELECT paper FROM reads WHERE author = 'Author X'") == [("W1",)]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (
            '[\n{"id": 1, "title": "NumberInt(1)", "year": 2011, "authors": [{"id": 7, "name": "Author 7"}], '
            '"references": [9007199254740993]}\n,{"id": 9007199254740993, "year": 13}\n]',
            (7, 9007199254740993),
        ),
        (
            '[\n{ \n"_id" : "p1",\n"title" : "NumberInt(1)",\n"year" : NumberInt(2011),\n'
            '"authors" : [{"_id" : "a7", "name": "Author 7"}],\n"references" : ["p2"]\n}\n]',
            ("a7", "p2"),
        ),
        (
            '[{"id": "p1", "title": "NumberInt(1)", "year": 2011, "authors": [{"id": "", "name": "Author 7"}], '
            '"references": ["p2"], "doi": ""}]',
            ("Author 7", "p2"),
        ),
    ],
    ids=["v12", "v13", "v14"],
)
def test_aminer(write, ingest, text, ids):
    rows = ingest(write("dblp.json", text))
    assert rows("SELECT author, paper FROM reads") == [ids]
    assert rows("SELECT title FROM papers WHERE year = 2011") == [("NumberInt(1)",)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("w.jsonl", lines(WORKS)[:-20], "line 2: not valid JSON"),
        ("w.json", json.dumps(WORKS)[:-20], "record 2: not valid JSON"),
        ("w.jsonl", lines([WORKS[0], work(2, [], [], id=None)]), "line 2: the record has no id"),
        ("w.jsonl", lines([WORKS[0], work(2, [], [], referenced_works="W1")]), "line 2: a field is not"),
        ("w.gz", gzip.compress(lines(WORKS * 50).encode())[:-30], "cannot be read"),
        ("w.json", '{"name": "settings"}', "holds no works of OpenAlex"),
    ],
    ids=range(6),
)
def test_broken_json_is_named(write, ingest, name, content, message):
    with pytest.raises(InputError, match=message):
        ingest(write(name, content))


@pytest.mark.parametrize("joint", [",\n", ","], ids=["lines", "one line"])
def test_an_array_longer_than_the_parsers_buffer(write, ingest, joint):
    record = '{"_id": "p%d", "title": "é", "year": NumberInt(2011), "authors": [{"_id": "a"}], "references": ["r%d"]}'
    rows = ingest(write("dblp.json", "[" + joint.join(record % (i, i) for i in range(3000)) + "]"))
    assert rows("SELECT count(*), min(time), max(time) FROM cites") == [(3000, 2011, 2011)]
