"""The console: a line for each stage, then the result. `-v` gives the rest."""

import logging
import re
import time

import pytest

from citehop import jobs
from citehop.schemas import progress as console
from citehop.schemas.progress import Activity, as_details, conclude, describe, log, progress, stage


@pytest.fixture
def shown():
    yield jobs.show_progress
    jobs.show_progress(False)


def lines(text):
    """Without their times, and without the notice that only a first run gives."""
    return [re.sub(r" \([\d.]+ s\)$", "", line) for line in text.splitlines() if not line.startswith("Compiling")]


def test_a_job_gives_one_line_for_each_stage(store, cli):
    run = ["run", "--features", "counts", "--trees", 5, "--folds", 2, "--store", store.path]
    stages = [line.partition(":")[0] for line in lines(cli(*run).stderr) if "look unlike" not in line]
    assert stages == ["Holdouts", "Features", "Training", "Scores", "Decision"]
    again = lines(cli(*run).stderr)
    assert again[:3] == ["Holdouts: up to date", "Features: up to date", "Training: the model counts is up to date"]


@pytest.mark.parametrize(("flags", "count"), [([], 1), (["-v"], 2), (["-q"], 0), (["-v", "-q"], 0)])
def test_flags_choose_how_much_is_said(store, cli, flags, count):
    said = lines(cli("materialize", "counts", *flags, "--store", store.path).stderr)
    assert len(said) == count
    assert any(line.startswith("test.counts: ") for line in said) == (flags == ["-v"])


def test_an_ingest_names_a_stale_view_once(store, cli, tmp_path):
    jobs.materialize("counts", store=store)
    jobs.train("counts", trees=2, folds=2, store=store)
    (tmp_path / "more.txt").write_text("0 1\n0 2\n0 3\n")
    assert cli("ingest", "--reads", tmp_path / "more.txt", "--store", store.path).output.count("counts") == 1


@pytest.mark.parametrize("verbose", [False, True])
def test_inner_stages_and_details_are_for_verbose_but_warnings_are_for_all(shown, capsys, verbose):
    shown(verbose=verbose)
    with stage("Outer"):
        with stage("Inner"), as_details():
            log.info("detail")
            log.warning("warning")
            conclude("a part")
        conclude("the whole")
    every = ["detail", "warning", "Inner: a part", "Outer: the whole"]
    assert lines(capsys.readouterr().err) == (every if verbose else ["warning", "Outer: the whole"])


def test_a_stage_that_fails_claims_nothing(caplog):
    with caplog.at_level(logging.INFO, "citehop"):
        with pytest.raises(ZeroDivisionError), stage("Failing"):
            for number in progress([1, 0], "divide"):
                conclude(f"{1 / number}")
        with stage("Next"):
            pass
    assert lines("\n".join(caplog.messages)) == ["Next: done"]


def test_nested_loops_fill_one_bar():
    heading, share, counts = describe(
        [Activity("Features"), Activity("test", 4, "views", 1), Activity("ease", 10, "parts", 5)]
    )
    assert (heading, share, counts) == ("Features 00:00", 1.5 / 4, "test: 1/4 views; ease: 5/10 parts")


def test_a_log_file_gets_whole_lines_while_a_stage_lasts(shown, capsys, monkeypatch):
    monkeypatch.setattr(console, "_FILE_PACE", 0.01)
    monkeypatch.setattr(console, "_QUIET_SECONDS", 0)
    shown()
    written, deadline = "", time.monotonic() + 20
    with stage("Slow"):
        for _ in progress([1, 2], "wait"):
            while "0/2 steps\n" not in written and time.monotonic() < deadline:
                time.sleep(0.01)
                written += capsys.readouterr().err
    assert "wait: 0/2 steps\n" in written and "\r" not in written


def test_a_table_shows_every_digit_of_a_time(store, cli):
    shown = cli("sql", "SELECT 1717180061::DOUBLE AS time, 1 / 3 AS share", "--store", store.path).stdout
    assert shown.split()[-2:] == ["1717180061", "0.333333"]


def test_rank_takes_the_option_that_its_refusal_names(cli, tmp_path):
    rows = (f"{time % 7},s{time % 5},{time},9" for time in range(60))
    (tmp_path / "orders.csv").write_text("\n".join(["customer,sku,time,price", *rows]))
    rank = ["rank", tmp_path / "orders.csv", "--trees", 2, "--keep", 0, "--store", tmp_path / "events"]
    assert "--paper-column" in cli(*rank, status=2).stderr
    assert "test.mrr" in cli(*rank, "--paper-column", "sku").stdout
