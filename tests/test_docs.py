"""The docs' examples run, and their links lead somewhere."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.data.scholarly import generate
from citehop.jobs.cli import main
from citehop.jobs.features.catalog import declare_view

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?:.*\n)*?)```', re.MULTILINE)
COMMAND = re.compile(r"^(?: {4})?citehop (.+)", re.MULTILINE)
WOS = "FN Clarivate\nVR 1.0\nPT J\nAF Heer, J.\nTI A title\nCR A B, 2001, C, DOI 10.1000/7\nPY 2020\nUT WOS:1\nER\nEF\n"


def commands(text):
    return [shlex.split(line, comments=True) for line in COMMAND.findall(text.replace("\\\n", " "))]


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_resolve_and_only_synopses_are_not_run(page):
    text = PAGES[page].read_text()
    for verb, *words in commands(BLOCK.sub("", text).replace("\ncitehop", "")):
        parameters = main.get_command(None, verb).params
        options = {name for parameter in parameters for name in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.strip("[]") for word in words if re.match(r"\[?--\w", word)} <= options
        assert any(len(word) > 2 and word.isupper() for word in words), "without a placeholder, it belongs in ```sh"
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (PAGES[page].parent / target).exists()


def bibliography():
    graph = generate(60, 400, seed=3)
    names = np.array(["Heer, J.", "Munzner, T.", *(f"Author {number}" for number in range(58))])
    dois = np.array([f"10.1000/{number}" for number in range(398)] + ["10.1109/TVCG.2011.185", "10.1109/TVCG.2012.225"])
    wrote = pd.Series(names[graph.wrote[:, 0]]).groupby(graph.wrote[:, 1]).agg(";".join)
    cites = pd.Series(dois[graph.cites[:, 1]]).groupby(graph.cites[:, 0]).agg(";".join)
    papers = pd.DataFrame({"doi": dois, "title": graph.titles(), "year": graph.year})
    return papers.assign(authors=wrote, references=cites)


@pytest.fixture(scope="module")
def examples(scholarly, course_folder, tmp_path_factory):
    """A folder with the files that the pages take for granted, and a store of `course`."""
    folder, rng = tmp_path_factory.mktemp("examples"), np.random.default_rng(0)
    shutil.copytree(course_folder, folder / "course")
    jobs.run(folder / "course", store=folder / "citehop-store")
    _, pairs, labels = scholarly.split(3000)
    tables = {
        "papers": bibliography(),
        "r": scholarly.reads,
        "c": scholarly.cites,
        "labels": {"label": labels},
        "outer": {"author": pairs[:500, 0], "paper": pairs[:500, 1], "label": labels[:500]},
        "train": {"author": pairs[500:, 0], "paper": pairs[500:, 1], "label": labels[500:]},
        "test": {"author": pairs[:500, 0], "paper": pairs[:500, 1], "label": labels[:500]},
        "events": {"src": rng.integers(20, size=900), "dst": rng.integers(50, 90, 900), "time": range(900)},
        "queries": {"src": [1, 2], "time": [901, 902], "c1": [51, 60], "c2": [70, 52]},
        "probes": {"author": [1, 2], "paper": [51, 60], "time": [400, 800]},
    }
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False, header=not isinstance(table, np.ndarray))
    np.save(folder / "vectors.npy", scholarly.content())
    (folder / "savedrecs.txt").write_text(WOS)
    (folder / "exports").mkdir()
    work = {"id": "W1", "authorships": [{"author": {"id": "A1"}}], "referenced_works": ["W2"]}
    (folder / "exports" / "works.jsonl").write_text(json.dumps(work))
    return folder


@pytest.mark.parametrize("page", sorted(name for name, path in PAGES.items() if BLOCK.search(path.read_text())))
def test_examples_run(page, examples, tmp_path, monkeypatch, cli, loopback_only):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "examples"))
    if page == "recommend.md":  # it starts from no store
        shutil.rmtree("citehop-store")
    names = {name: pd.read_csv(f"{name}.csv") for name in ("events", "queries")}
    for language, title, text in BLOCK.findall(PAGES[page].read_text()):
        if title:
            Path(title).write_text(text)
        elif language == "toml":
            Path("example.toml").write_text(text)
            jobs.define("example.toml")
        elif language == "python":
            exec(text, names)
        elif language == "sql":
            assert len(jobs.sql(text))
        else:
            assert language == "sh"
            for words in commands(text):
                if "ray" in words:  # Ray must be configured before it is imported, so it gets a process of its own
                    if loopback_only is None:
                        pytest.skip("Ray starts only in a network namespace, which needs `unshare` and `ip`")
                    jobs.drop("view", "highorder")
                    jobs.gc()
                    command = [*loopback_only, Path(sys.executable).with_name("citehop"), *words]
                    assert "local Ray" in subprocess.run(command, check=True, capture_output=True, text=True).stderr
                else:
                    cli(*words)


def test_the_feature_reference_names_every_count():
    text = PAGES["features.md"].read_text()
    assert [name for name in declare_view("counts", {"kind": "counts"}).columns if f"`{name}`" not in text] == []
