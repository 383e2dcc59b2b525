"""The pages of docs/reference are what the source gives, and they leave nothing out."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import citehop
from citehop.jobs.audiences.training import AudienceConfig
from citehop.jobs.cli import main
from citehop.jobs.events.settings import RankConfig
from citehop.jobs.lists.lister import ListConfig
from citehop.schemas.training import TrainConfig

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs" / "reference"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    command = [sys.executable, "-m", "docs.generator", folder]
    return folder, subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def pages_in(folder):
    return {page.name: page.read_text("utf-8") for page in folder.glob("*.md")}


def test_every_option_parameter_and_column_has_a_description(generated):
    _, process = generated
    assert process.returncode == 0, process.stderr


def test_the_pages_are_what_the_source_gives(generated):
    written, kept = pages_in(generated[0]), pages_in(REFERENCE)
    outdated = sorted(name for name in written | kept if written.get(name) != kept.get(name))
    assert not outdated, "Run `make docs`."


def test_anchors_are_unique_and_links_lead_to_them():
    anchors = {}
    for name, text in pages_in(REFERENCE).items():
        titles = re.findall(r"^#+ (.+)", text, re.MULTILINE)
        anchors[name] = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
        assert [anchor for anchor in anchors[name] if anchors[name].count(anchor) > 1] == [], name
    for name, text in pages_in(REFERENCE).items():
        for target, anchor in re.findall(r"\]\(([^)#\s]*)#?([^)\s]*)\)", text):
            assert (REFERENCE / target).exists(), (name, target)
            assert not anchor or anchor in anchors[target or name], (name, target, anchor)


@pytest.mark.parametrize(
    ("verb", "config"),
    [("train", TrainConfig), ("recommend", ListConfig), ("audience", AudienceConfig), ("rank", RankConfig)],
)
def test_the_defaults_in_the_help_are_those_of_the_settings(verb, config):
    stated = {}
    for option in main.get_command(None, verb).params:
        found = re.search(r"\[default: (?:the set's own, else )?([\w.]+)\]", getattr(option, "help", None) or "")
        field = config.model_fields.get(option.name)
        if found and field and field.default is not None:
            stated[option.name] = (found[1], str(field.default).removesuffix(".0"))
    assert stated
    assert {name: pair for name, pair in stated.items() if pair[0] != pair[1]} == {}


def test_sql_names_every_table_and_its_columns(tmp_path):
    store = tmp_path / "store"
    reads = pd.DataFrame({"author": [1, 1, 2], "paper": [7, 8, 8], "time": [2001, 2002, 2003]})
    citehop.ingest(reads=reads, cites=pd.DataFrame({"citing": [8], "cited": [7]}), test=reads, store=store)
    citehop.evaluate(pd.DataFrame({"predicted": [1, 0]}), pd.DataFrame({"label": [1, 0]}), store=store)
    tables = citehop.sql("SHOW ALL TABLES", store=store).to_pylist()
    used = {name for table in tables for name in (table["name"], *table["column_names"])}
    assert {"runs", "models", "snapshots"} <= used
    assert used - set(re.findall(r"(\w+)`", pages_in(REFERENCE)["sql.md"])) == set()
