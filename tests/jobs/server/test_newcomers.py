"""Search, libraries, drafts and audiences: the server answers as the verbs do, and keeps nothing."""

import shutil

import pandas as pd
import pytest

import citehop

BIBTEX = "@article{a, doi={10.1000/5}}\n@article{b, doi={10.1000/9}}\n@book{c, title={A book of another field}}"


@pytest.fixture(scope="module")
def trained(library, tmp_path_factory):
    path = shutil.copytree(library, tmp_path_factory.mktemp("newcomers") / "store")
    quick = {"trees": 5, "lists": 100, "candidates": 60, "threads": 1, "store": path}
    citehop.recommend(like="10.1000/5", **quick)
    citehop.recommend(drafts=pd.DataFrame({"id": ["d"], "title": ["Rivers"]}), **quick)
    citehop.audience("10.1000/5", lists=1000, store=path)
    return path


@pytest.fixture(scope="module")
def server(serving, trained):
    before = (trained / "manifest.json").read_bytes()
    with serving(trained, "--workers", "1") as started:
        yield started
    assert (trained / "manifest.json").read_bytes() == before


def test_search_equals_the_verb(server, trained):
    rows = server.get("/search", q="Jeffrey Heer")["rows"]
    assert rows == citehop.search("Jeffrey Heer", store=trained).to_pylist()
    assert rows[0]["id"] == "Heer, J."


def test_a_library_and_clicks_equal_the_verb(server, trained):
    liked = ["10.1000/5", "10.1000/9"]
    answer = server.get("/recommend", {"library": BIBTEX})
    assert (answer["model"], answer["missing"]) == ("new_readers@1", ["A book of another field"])
    assert answer["rows"] == citehop.recommend(like=liked, store=trained).to_pylist()
    recent = server.get("/recommend", {"library": BIBTEX, "where": {"year": {"gt": 2015}}})["rows"]
    assert recent == citehop.recommend(like=liked, since=2016, store=trained).to_pylist() != answer["rows"]
    clicked = server.get("/recommend", author="Heer, J.", like=liked)["rows"]
    assert clicked == citehop.recommend("Heer, J.", like=liked, store=trained).to_pylist()
    assert clicked != server.get("/recommend", author="Heer, J.")["rows"]


def test_drafts_and_audiences_equal_the_verbs(server, trained):
    [title] = citehop.sql("SELECT title FROM papers WHERE paper = '10.1000/7'", store=trained)["title"].to_pylist()
    known = {"id": "d", "title": f"More {title}", "authors": ["Heer, J.", "No One"], "references": ["10.1000/5"]}
    drafts = [known, {"id": "lost", "title": "Zzyzx", "authors": [], "references": []}]
    for path, verb, model in (
        ("/drafts", citehop.recommend, "new_drafts@1"),
        ("/audience", citehop.audience, "audience@1"),
    ):
        answer = server.get(path, {"drafts": drafts, "top": 5})
        assert answer["rows"] == verb(drafts=pd.DataFrame(drafts), top=5, store=trained).to_pylist()
        assert (answer["model"], len(answer["rows"])) == (model, 5)
        assert (answer["unanswered"], answer["unknown_authors"]) == (["lost"], ["No One"])
    rows = server.get("/audience", paper="10.1000/5", conflicts=True)["rows"]
    assert rows == citehop.audience("10.1000/5", conflicts=True, store=trained).to_pylist()
    first, second, third = (row["author"] for row in rows[:3])
    filters = {"exclude": [first], "where": {"author": {"not": second}}}
    answer = server.get("/audience", {"paper": ["10.1000/5"], "pool": [first, second, third, "No One"], **filters})
    assert ([row["author"] for row in answer["rows"]], answer["unknown_pool"]) == ([third], ["No One"])


def test_no_text_is_a_path(server, tmp_path):
    papers, people = tmp_path / "liked.txt", tmp_path / "pool.csv"
    papers.write_text("10.1000/5\n")
    people.write_text('author\n"Heer, J."\n')
    assert server.ask("/recommend", like=str(papers))[0] == 404
    assert "None of the entries of the library" in server.ask("/recommend", {"library": str(papers)})[1]["error"]
    assert "nobody of the pool" in server.ask("/audience", paper="10.1000/9", pool=str(people))[1]["error"]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/recommend", {"library": " "}, "The library lists no papers"),
        ("/recommend", {"library": "@article{a,\n title={Open}\n@book{"}, "The library, line 1"),
        ("/recommend", {"library": "PK\x03\x04"}, "workbook or an archive"),
        ("/recommend", {"library": "\n".join(f"10.1/{n}" for n in range(10_001))}, "the limit is 10,000"),
        ("/recommend", {"like": ["10.1000/5"], "model": "default"}, "Leave out `model`"),
        ("/drafts", {"drafts": [{"id": n, "title": "T"} for n in range(101)]}, "at most 100"),
        ("/drafts", {"drafts": [{"id": 1, "titel": "T"}]}, "drafts.0.titel: There is no such parameter"),
        ("/drafts", {"drafts": [{"id": 1, "title": "A"}, {"id": 1, "title": "B"}]}, "is given to both"),
        ("/audience", {}, "in one way"),
    ],
    ids=range(9),
)
def test_a_bad_request_is_told_its_cause(server, path, body, cause):
    status, answer = server.ask(path, body)
    assert (status, cause in answer["error"]) == (422, True), answer


def test_no_reference_of_a_draft_is_lost_without_a_word(server):
    def answer(*references):
        return server.get("/drafts", {"drafts": [{"id": "d", "title": "Rivers", "references": references}]})

    on_one_line = answer("10.1000/5; 10.1000/9", "see notes")
    assert on_one_line["rows"] == answer("10.1000/5", "10.1000/9")["rows"]
    assert on_one_line["unknown_references"] == ["see notes"]
