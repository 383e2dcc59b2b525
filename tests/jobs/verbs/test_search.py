import json

import pandas as pd
import pytest

import citehop
from citehop.featurestore import Store, directory, labels
from citehop.featurestore.directory import Directory
from citehop.schemas.errors import ConfigError, InputError, UnknownNodeError

PAPERS = [
    ("p1", "D&#x0B3; Data-Driven Documents", "Bound to the object model.", "Kwan-Liu Ma; Mays, M.L.; Ma, J."),
    ("p2", "Toolkits for charts", "It extends D3 with glyphs.", "Heer, J.; Heermann, P.D.; van Wijk, Jarke J."),
    ("p3", "Parallel coordinates in 3D", "", "O'Neill, Una; Müller, Zoë; Xiaoming Li; Wu KL"),
    ("p4", "大规模图数据的可视化", "", "王小明; Li, Wei; Wei, Li"),
    ("p5", "Coordinates of parallel lines", "As Heer showed.", "Ann Hale; Hale, Ed"),
]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    table = pd.DataFrame(PAPERS, columns=["id", "title", "abstract", "authors"])
    table = table.assign(doi="10.1000/X" + table["id"], references="p1")
    path = tmp_path_factory.mktemp("search") / "store"
    citehop.ingest(table, store=path, text_model="none")
    return path


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("D3", [("p1", "words"), ("p2", "text")]),
        ("glyphs", [("p2", "text")]),
        ("parallel coordinates", [("p3", "words"), ("p5", "words")]),
        ("coordinates of PARALLEL lines", [("p5", "exact"), ("p3", "text")]),
        ("toolk", [("p2", "words")]),
        ("paralel cordinates", [("p3", "near"), ("p5", "near")]),
        ("可视化", [("p4", "words")]),
        ("https://doi.org/10.1000/xP3", [("p3", "exact")]),
        ("p4", [("p4", "exact")]),
        ("Ma, K.-L.", [("Kwan-Liu Ma", "words")]),
        ("Ma KL", [("Kwan-Liu Ma", "words")]),
        ("kwanliu ma", [("Kwan-Liu Ma", "words")]),
        ("Ma, Kwan Liu", [("Kwan-Liu Ma", "exact")]),
        ("Kai-Lin Wu", [("Wu KL", "words")]),
        ("Jeffrey Heer", [("Heer, J.", "words")]),
        ("heer", [("Heer, J.", "words"), ("Heermann, P.D.", "words"), ("p5", "text")]),
        ("J. J. van Wijk", [("van Wijk, Jarke J.", "words")]),
        ("Zoe Mueller", [("Müller, Zoë", "near")]),
        ("Li, Xiao-Ming", [("Xiaoming Li", "words")]),
        ("oneill", [("O'Neill, Una", "words")]),
        ("小明", [("王小明", "words")]),
        ("10.1000/other", []),
        ("?? \udc80", []),
    ],
)
def test_what_is_found(library, text, found):
    rows = citehop.search(text, store=library, to="pandas")
    assert list(zip(rows["id"], rows["match"], strict=True)) == found


def test_the_command_joins_its_words_and_keeps_to_a_kind(library, cli):
    rows = json.loads(cli("search", "heer", "--kind", "paper", "--json", "--store", library).stdout)
    assert [row["id"] for row in rows] == ["p5"]
    assert "Kwan-Liu Ma" in cli("search", "K.-L.", "Ma", "--store", library).stdout
    assert "Nothing matches" in cli("search", "zebra", "--store", library).stderr
    with pytest.raises(ConfigError, match="Say what to search for"):
        citehop.search(" ", store=library)


def test_a_name_to_act_on_is_never_guessed(library):
    store = Store(library)
    authors = Directory.of(store, "author")
    named = authors.find_all(["ed hale", "HALE, ANN", "li, wei", "wei, li", "zoe muller"])
    assert store.ids["author"].decode(named).to_pylist() == [
        "Hale, Ed",
        "Ann Hale",
        "Li, Wei",
        "Wei, Li",
        "Müller, Zoë",
    ]
    with pytest.raises(UnknownNodeError, match=r"Did you mean 'Kwan-Liu Ma'\?"):
        authors.find("Ma, K.-L.")
    with pytest.raises(InputError, match="fits 2 authors"):
        authors.find("Wei Li")
    assert authors.find_all(["Ed, Hale", "Hale, E.", "Jeffrey Heer"], allow_unknown=True).tolist() == [0, 0, 0]


def test_a_large_directory_is_stored_and_follows_the_data(tmp_path, monkeypatch):
    monkeypatch.setattr(directory, "_STORED_FROM", 1)
    monkeypatch.setattr(labels, "_MOST_CANDIDATES", 5)
    store = Store(tmp_path / "store")
    for word in ("trees", "lattices"):
        titles = [f"Study {number} of sparse graphs" for number in range(30)] + [f"A long study of sparse {word}"]
        table = pd.DataFrame({"id": range(31), "title": titles, "authors": "Ann Hale", "references": "1"})
        citehop.ingest(table, store=store, text_model="none", replace=True)
        assert citehop.search(f"sparse {word}", store=store, top=1)["id"].to_pylist() == ["30"]
        with monkeypatch.context() as patch:
            patch.delattr(directory, "index_words")
            assert Directory.of(store, "paper").matches(f"sparse {word}", 1) == [(31, "words")]
    fitted = citehop.status(store=store, to="pandas").query("name == 'paper labels'")
    assert list(fitted["state"]) == ["fresh"]


def test_pairs_sql_and_relations_find_names_in_the_stored_index(tmp_path, monkeypatch):
    monkeypatch.setattr(directory, "_STORED_FROM", 1)
    store = Store(tmp_path / "store")
    table = pd.DataFrame({"id": [1, 2], "title": ["Tides", "Kelp"], "authors": "Ann Hale", "references": ["", "1"]})
    citehop.ingest(table, store=store, text_model="none")
    assert [Directory.of(store, side).find(name) for side, name in (("author", "ann hale"), ("paper", "kelp"))] == [
        1,
        2,
    ]
    monkeypatch.delattr(directory, "hash_spellings")
    citehop.add_pairs("named", pd.DataFrame({"author": ["hale, ann"], "paper": ["KELP"]}), store=store)
    tags = pd.DataFrame({"paper": ["kelp"], "tag": ["sea"]})
    citehop.define(relations={"T": {"from": "paper", "to": "tag", "file": tags}}, store=store)
    reads = "features('counts', 'ann hale', 'kelp')['author_reads']"
    found = store.sql(f"SELECT author, tag, {reads} FROM named.pairs JOIN relation_T USING (paper)")
    assert found.to_numpy().tolist() == [["Ann Hale", "sea", 1]]
