"""Messages name keywords in Python and flags on the command line."""

import ast
import inspect
import logging
import re
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import citehop
from citehop.jobs.cli import main
from citehop.schemas.wording import TERM, in_callers_terms, is_sentence, templates, worded

ROOT = Path(__file__).parents[2]
MODULES = [
    path
    for folder in ("jobs", "models", "featurestore", "engine", "schemas")
    for path in (ROOT / folder).rglob("*.py")
    if "cli" not in path.relative_to(ROOT).parts and path.name != "wording.py"
]


def message(function, *arguments, **keywords):
    with pytest.raises(citehop.CitehopError) as caught:
        function(*arguments, **keywords)
    return str(caught.value)


def test_one_mistake_in_both_interfaces(store, cli, tmp_path):
    both = message(citehop.score, positive_rate=0.1, threshold=0.5, store=store)
    assert both == "Give `positive_rate` or `threshold`, not both."
    said = cli("score", "--positive-rate", 0.1, "--threshold", 0.5, "--store", store.path, status=2).output
    assert said == "Give --positive-rate or --threshold, not both.\n"

    assert "Make one with `citehop.ingest()`, or name another with `store`." in message(citehop.status, store=tmp_path)
    said = cli("status", "--store", tmp_path, status=2).output
    assert "Make one with `citehop ingest`, or name another with --store." in said

    assert "learning_rate: " in message(citehop.train, learning_rate=7, store=store)
    assert "--learning-rate: " in cli("train", "--learning-rate=7", "--store", store.path, status=2).output


def test_a_remedy_can_be_run_as_it_is_given(store, monkeypatch):
    citehop.define(overrides={"highorder.top_k": 50}, store=store)
    remedy = re.search("`(citehop.+)`", message(store.features, "highorder", "test"))[1]
    monkeypatch.chdir(store.path.parent)
    eval(remedy.removesuffix(")") + ", store='store')")
    assert len(store.features("highorder", "test")) == 3000


@pytest.mark.parametrize("text", ["--store", "a --positive-rate b", "`citehop ingest`", "--no-header", "--year"])
def test_users_text_stays_as_it_is(text, store, tmp_path):
    missing = message(citehop.status, store=tmp_path / f"my {text}")
    assert f"my {text}. Make one with `citehop.ingest()`" in missing
    assert f"named {text!r}" in message(citehop.score, text, store=store)
    table = pd.DataFrame({text: [1], "b": [2], "c": [3], "d": [4]})
    assert text in message(citehop.add_pairs, "more", table, store=store)


def test_notes_are_reworded_too(tmp_path, caplog):
    (tmp_path / "--cites.csv").write_text("author,paper\n1,2\n")
    with caplog.at_level(logging.DEBUG, "citehop"):
        citehop.ingest(tmp_path / "--cites.csv", store=tmp_path / "store")
    assert "--cites.csv: read as (author, paper) edges; `cites`, `coauthors` and `wrote` name others." in caplog.text


def own_templates():
    for path in MODULES:
        source = re.sub(r'worded\(f?"[^"]*"\)', "None", path.read_text())
        for template in templates(ast.parse(source)):
            yield ".".join(("citehop", *path.relative_to(ROOT).with_suffix("").parts)), template


def test_no_message_shows_a_flag_in_python():
    for module, template in own_templates():
        assert is_sentence(template), f"{module}: put {template!r} in a sentence, or in worded()"
        import_module(module)
        shown = in_callers_terms(template.replace("{}", "x"))
        assert not TERM.search(shown), f"{module}: {shown}"
        assert "``" not in shown, f"{module}: {shown}"


def test_every_flag_and_command_in_a_message_exists_in_both_interfaces():
    verbs = {name: getattr(citehop, name) for name in dir(citehop.jobs)}
    keywords = {keyword for verb in verbs.values() for keyword in inspect.signature(verb).parameters}
    options = [option for name in main.list_commands(None) for option in main.get_command(None, name).params]
    flags = {flag: option for option in options for flag in (*option.opts, *option.secondary_opts)}
    for module, template in own_templates():
        for term in TERM.finditer(template):
            code = worded(term[0]).strip("`")
            if term["flag"]:
                is_switch = flags[term["flag"]].is_flag
                assert code.endswith(("=True", "=False")) == is_switch, f"{module}: {code}"
            if code.startswith("citehop."):
                call = ast.parse(code, mode="eval").body
                inspect.signature(verbs[call.func.attr]).bind_partial(*call.args, **{k.arg: 0 for k in call.keywords})
            else:
                assert code.partition("=")[0] in keywords, f"{module}: {code}"
