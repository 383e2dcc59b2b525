"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.data.scholarly import generate
from citehop.jobs.catalog import declare_view
from citehop.jobs.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?:.*\n)*?)```', re.MULTILINE)
COMMAND = re.compile(r"(?:^|^ {4}|&& )citehop (.+?)(?= &&|$)", re.MULTILINE)
# The commands of these pages name files and ids that only a reader has, so they are parsed and not run.
PARSED_ONLY = {"inputs.md", "recommend.md", "operations.md"}


def commands(text):
    return [shlex.split(line, comments=True) for line in COMMAND.findall(text.replace("\\\n", " "))]


@pytest.mark.parametrize("page", sorted(PAGES))
def test_commands_parse_and_links_resolve(page):
    text = PAGES[page].read_text()
    scripts = [code for language, _, code in BLOCK.findall(text) if language == "sh"]
    for words in commands("\n".join([*scripts, *re.findall(r"^ {4}.*", text, re.MULTILINE)])):
        command = main
        while hasattr(command, "get_command"):
            command = command.get_command(None, words.pop(0))
            assert command is not None
        options = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.strip("[]") for word in words if re.match(r"\[?--\w", word)} <= options
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (PAGES[page].parent / target).exists()


@pytest.fixture(scope="module")
def examples(course_folder, tmp_path_factory):
    """A folder with what the pages take for granted: `course`, `papers.csv`, and a store of the first."""
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(course_folder, folder / "course")
    jobs.run(folder / "course", store=folder / "citehop-store")
    graph = generate(60, 400, seed=3)
    names = np.array(["Heer, J.", "Munzner, T.", *(f"Author {number}" for number in range(58))])
    dois = np.array([f"10.1000/{number}" for number in range(398)] + ["10.1109/TVCG.2011.185", "10.1109/TVCG.2012.225"])
    wrote = pd.Series(names[graph.wrote[:, 0]]).groupby(graph.wrote[:, 1]).agg(";".join)
    cites = pd.Series(dois[graph.cites[:, 1]]).groupby(graph.cites[:, 0]).agg(";".join)
    papers = pd.DataFrame({"doi": dois, "title": graph.titles(), "year": graph.year})
    papers.assign(authors=wrote, references=cites).to_csv(folder / "papers.csv", index=False)
    return folder


@pytest.mark.parametrize("page", sorted(name for name, path in PAGES.items() if BLOCK.search(path.read_text())))
def test_examples_run(page, examples, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "examples"))
    if page == "recommend.md":
        jobs.ingest("papers.csv", replace=True)
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"src": rng.integers(20, size=900), "dst": rng.integers(50, 90, 900), "time": range(900)})
    names = {
        "events": events,
        "queries": pd.DataFrame({"src": [1, 2], "time": [901, 902], "c1": [51, 60], "c2": [70, 52]}),
    }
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
        elif language == "sh" and page not in PARSED_ONLY:
            for words in commands(text):
                cli(*words)


def test_the_feature_reference_names_every_count():
    text = PAGES["features.md"].read_text()
    assert [name for name in declare_view("counts", {"kind": "counts"}).columns if f"`{name}`" not in text] == []
