"""The server's answers equal the verbs', and a bad request is told its cause."""

import asyncio
import base64
import json
import shutil
import socket
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

import citehop
from citehop.jobs.server.board import Board
from citehop.jobs.server.frozen import FrozenStore
from citehop.jobs.server.gate import Gate, refusal
from citehop.schemas.errors import ConfigError, MissingExtraError
from citehop.schemas.manifest import Snapshot


def test_lists_equal_the_command_lines(server, own_library, cli):
    def printed(*words):
        return json.loads(cli("recommend", *words, "--format", "json", "--store", own_library).stdout)

    answer = server.get("/recommend", author=["heer j", "Author 3"], top=4)
    assert answer["rows"] == printed("heer j", "Author 3", "--top", 4)
    assert len(answer["rows"]) == 8
    assert (answer["model"], answer["version"]) == ("recommender@1", server.get("/health")["version"])
    year = answer["rows"][0]["year"]
    assert server.get("/recommend", author="Author 3", until=year)["rows"] == printed("Author 3", "--until", year)
    # The command would train a model for new readers, and the server says that it has none.
    assert server.get("/recommend", like="10.1000/5")["model"] is None
    assert "new_readers" in server.get("/health")["untrained"]
    assert server.get("/recommend", author="Nobody", allow_unknown=1)["rows"] == printed("Nobody", "--allow-unknown")


def test_filters_are_values_and_never_sql(server, own_library):
    first = server.get("/recommend", author="Author 3")["rows"][0]
    where = json.dumps({"year": {"gte": first["year"]}})
    rows = server.get("/recommend", author="Author 3", where=where, exclude=first["paper"])["rows"]
    same = {"where": f"year >= {first['year']}", "exclude": [first["paper"]], "store": own_library}
    assert rows == citehop.recommend("Author 3", **same).to_pylist()
    assert len(rows) == 10 and all(row["year"] >= first["year"] and row["paper"] != first["paper"] for row in rows)
    for sql in ("year > 2000", '"year > 2000"'):
        status, answer = server.ask("/recommend", author="Author 3", where=sql)
        assert status == 422 and "SQL is not taken" in answer["error"]
    assert server.get("/recommend", author="Author 3", where='{"title": "x\' OR true --"}')["rows"] == []
    status, answer = server.ask("/recommend", author="Author 3", where='{"yaer": 2000}')
    assert status == 404 and "'yaer'" in answer["error"]


@pytest.mark.parametrize("model", ["default", "recommender"])
def test_scores_and_explanations_equal_the_verbs(server, own_library, model):
    stored = citehop.score(model, store=own_library).table.select(["author", "paper", "known", "score"])
    pairs = stored.select(["author", "paper"]).to_pydict()
    assert server.get("/score", {**pairs, "model": model, "allow_unknown": True})["rows"] == stored.to_pylist()
    told = server.get("/explain", author="Heer, J.", paper="10.1000/7", model=f"{model}@1")
    del told["version"]
    assert told == citehop.explain("Heer, J.", "10.1000/7", model=f"{model}@1", store=own_library)


def test_features_equal_the_stored_ones(server, own_library):
    for sets in (["counts", "highorder"], ["habits"]):  # the last is prepared on request
        tables = []
        for name in sets:
            citehop.materialize(name, store=own_library)
            tables.append(citehop.Store(own_library).features(name, "test"))
        pairs = tables[0][["author", "paper"]].to_dict("list")
        rows = server.get("/features", {**pairs, "set": sets, "allow_unknown": True})["rows"]
        served = pd.DataFrame([row["features"] for row in rows], dtype=np.float32)
        stored = pd.concat(
            [table.drop(columns=["author", "paper", "row"], errors="ignore") for table in tables], axis=1
        )
        pd.testing.assert_frame_equal(served, stored, check_exact=True)
    one_author = server.get("/features", author="Heer, J.", paper=["10.1000/9", "10.1000/2"], set="counts.aap")["rows"]
    assert [(row["paper"], list(row["features"])) for row in one_author] == [
        ("10.1000/9", ["aap"]),
        ("10.1000/2", ["aap"]),
    ]


def test_a_ranker_scores_and_explains_as_on_the_command_line(serving, tmp_path):
    rng, store = np.random.default_rng(0), tmp_path / "store"
    events = pd.DataFrame({"src": rng.integers(20, size=900), "dst": rng.integers(50, 90, 900), "time": range(900)})
    citehop.rank(events, trees=5, store=store)
    [name] = citehop.Store(store).manifest.models
    pairs = {"author": [1, 1, 1, 2, 2], "paper": [51, 60, 70, 52, 53]}
    citehop.add_pairs("next", pd.DataFrame(pairs).assign(time=950), store=store)
    scores = citehop.score(name, pairs="next", store=store).table["score"].to_pylist()
    with serving(store, "--workers", "1") as server:
        assert [row["score"] for row in server.get("/score", pairs | {"time": 950})["rows"]] == pytest.approx(scores)
        assert server.get("/explain", author=1, paper=51)["score"] == citehop.explain(1, 51, store=store).score
        status, answer = server.ask("/recommend", author=1)
        assert status == 404
        assert "never trains" in answer["error"]
        assert len(server.get("/recommend", like=51)["rows"]) == 10


PAIR = {"author": "Heer, J.", "paper": "10.1000/7"}


@pytest.mark.parametrize(
    ("path", "query", "status", "cause"),
    [
        ("/recommend", {}, 422, "give `author` or `like`"),
        ("/recommend", {"author": "Herr, J."}, 404, "Did you mean 'Heer, J.'"),
        (
            "/recommend",
            {"author": "--top"},
            404,
            "'--top'. `citehop sql \"FROM authors\"` lists them. `like=PAPER` serves",
        ),
        ("/recommend", {"author": "\0\x1b"}, 404, "No author is known as"),
        ("/recommend", {"author": "Heer, J.", "top": 0}, 422, "top: Input should be greater than or equal to 1"),
        ("/recommend", {"author": "Heer, J.", "top": 1001}, 422, "top: Input should be less than or equal to 1000"),
        ("/recommend", {"author": "Heer, J.", "tpo": 3}, 422, "tpo: There is no such parameter"),
        ("/recommend", {"author": "Heer, J.", "since": 2001, "until": 2000}, 422, "No year is both"),
        ("/recommend", {"author": "Heer, J.", "model": "default"}, 422, "lists need a recommender"),
        ("/recommend", {"author": "Heer, J.", "model": "recommender@9"}, 404, "recommender@1"),
        ("/recommend", {"author": "x" * 40_000}, 414, "32,768 bytes at most"),
        ("/features", {**PAIR, "set": "../manifest.json"}, 404, "No view or feature set is named"),
        ("/features", {**PAIR, "set": "deepwalk"}, 409, "never trains"),
        ("/features", {"author": ["a", "b"], "paper": ["c", "d", "e"], "set": "counts"}, 422, "do not make pairs"),
        (
            "/score",
            {**PAIR, "author": [f"Author {n}" for n in range(148)], "allow_unknown": 1},
            422,
            "100 authors at most",
        ),
        ("/explain", {**PAIR, "time": "soon"}, 422, "`time` must be a number"),
        ("/sql", {}, 404, "/openapi.json"),
    ],
)
def test_a_bad_request_is_told_its_cause(server, path, query, status, cause):
    found, answer = server.ask(path, **query)
    assert (found, cause in answer["error"]) == (status, True), answer


def test_bad_bodies(server):
    assert server.ask("/score", "{")[0] == 422
    assert server.ask("/score", b'{"author": "\\ud800", "paper": "\xff"}')[0] // 100 == 4
    assert server.ask("/score", '{"author": "\\ud800", "paper": {}}')[0] == 422
    assert "at most 10000" in server.ask("/score", {"author": 1, "paper": [1] * 10_001})[1]["error"]
    assert server.ask("/score", "", {"Content-Length": str(2**21)})[0] == 413
    assert server.ask("/score", iter([b" " * (2**20 + 1)]))[0] == 413  # in chunks, with no length


def test_headers_cannot_go_on_for_ever(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nLong: ".ljust(2**16 + 1, b"x"))
        assert b"65,536 bytes at most" in connection.makefile("rb").read()


def test_the_description_and_the_metrics(server):
    assert set(server.get("/openapi.json")["paths"]) == {
        "/recommend",
        "/search",
        "/drafts",
        "/audience",
        "/features",
        "/score",
        "/explain",
        "/health",
        "/metrics",
    }

    def refused():
        samples = [own for family in text_string_to_metric_families(server.get("/metrics")) for own in family.samples]
        return sum(own.value for own in samples if own.labels == {"path": "/explain", "status": "422"})

    before = refused()
    server.ask("/explain")
    assert refused() == before + 1


@pytest.mark.parametrize("host", ["localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:80"])
def test_loopback_names_pass(server, host):
    assert server.ask("/health", headers={"Host": host})[0] == 200


@pytest.mark.parametrize(
    "host", ["site.example", "localhost.site.example", "127.0.0.1.example:80", "a@localhost", "[", ""]
)
def test_other_names_are_refused(server, host):
    assert server.ask("/health", headers={"Host": host})[0] == 400


def test_another_address_needs_a_token_before_anything_is_bound(library, monkeypatch):
    monkeypatch.delenv("CITEHOP_TOKEN", raising=False)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it would have listened"))
    for host in ("0.0.0.0", "::", "", "site.example"):
        with pytest.raises(ConfigError, match="needs a token"):
            citehop.serve(host=host, store=library)
    with pytest.raises(ConfigError, match="16 characters"):
        citehop.serve(host="0.0.0.0", token="short", store=library)


def test_a_token_is_asked_of_every_request(serving, ingested):
    token = "0123456789abcdef"
    with serving(ingested, "--workers", "1", "--features", "counts", CITEHOP_TOKEN=token) as server:
        for path in ("/", "/health", "/metrics", "/openapi.json", "/nothing"):
            for wrong in ("", "Bearer", f"Bearer {token}0", "Basic ?", token):
                assert server.ask(path, headers={"Authorization": wrong})[0] == 401
        for right in (f"Bearer {token}", "Basic " + base64.b64encode(f"anyone:{token}".encode()).decode()):
            assert server.ask("/health", headers={"Authorization": right})[0] == 200


@pytest.mark.parametrize(("authorization", "status"), [(b"Bearer 0123456789abcdef", 200), (b"", 401)])
def test_on_another_address_the_token_decides_and_any_name_will_do(authorization, status):
    service, sent = SimpleNamespace(board=Board(1), is_retiring=False), asyncio.Queue()
    gate = Gate(refusal(200, "let through"), service, on_loopback=False, token="0123456789abcdef")
    headers = [(b"host", b"site.example"), (b"authorization", authorization)]
    asyncio.run(gate({"type": "http", "path": "/", "query_string": b"", "headers": headers}, None, sent.put))
    assert sent.get_nowait()["status"] == status


def test_a_missing_part_of_the_extra_is_named(library, monkeypatch):
    monkeypatch.delitem(sys.modules, "citehop.jobs.server.board")
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    with pytest.raises(MissingExtraError, match=r"needs prometheus_client.*\[serve\]"):
        citehop.serve(store=library, port=0)


def test_a_port_in_use(server, library):
    with pytest.raises(ConfigError, match="already in use"):
        citehop.serve(port=server.port, store=library)


def test_a_past_graph_is_served_when_the_files_are_gone(tmp_path):
    citehop.ingest(reads=pd.DataFrame({"author": [1, 1, 2], "paper": [7, 8, 9], "time": [1, 2, 3]}), store=tmp_path)
    store = citehop.Store(tmp_path)
    frozen = FrozenStore(store, store.manifest)
    shutil.rmtree(tmp_path / "dataset")
    assert frozen.graph(Snapshot(before=3)).reads.nnz == 2
