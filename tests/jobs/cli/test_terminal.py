"""Users' text never drives the terminal, and never crashes the output."""

import contextlib
import json
import logging
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from citehop import jobs
from citehop.jobs.cli._printing import print_figures
from citehop.schemas.errors import CitehopError
from citehop.schemas.progress import Activity, describe, log

CITEHOP = Path(sys.executable).with_name("citehop")
HOSTILE = "a\x1b]0;b\x07\x9b2J\r\u202ec"
SHOWN = r"a\x1b]0;b\x07\x9b2J \u202ec"
QUERY = f"SELECT '{HOSTILE}' AS \"{HOSTILE}\""


def is_harmless(text):
    return text.replace("\r\n", "").replace("\n", "").isprintable()


def test_a_header_and_a_files_name_stay_text_in_notes_and_errors(tmp_path, cli):
    path = tmp_path / "r\x07.csv"
    path.write_text("author,paper,\x1b]0;X\n1,2,3\n2,3,4\n")
    notes = cli("ingest", path, "--store", tmp_path / "store").stderr
    assert r"r\x07.csv" in notes and is_harmless(notes)
    for mistake in (["ingest", HOSTILE], ["status", HOSTILE], ["sql", f'SELECT "{HOSTILE}"']):
        error = cli(*mistake, "--store", tmp_path / "store", status=2).stderr
        assert SHOWN in error and is_harmless(error)


def test_python_users_get_the_same_notes_and_errors(store, caplog):
    with caplog.at_level(logging.INFO, "citehop"):
        log.info("%s is 100%% read.", HOSTILE)
    assert caplog.messages == [f"{SHOWN} is 100% read."]
    with pytest.raises(CitehopError) as raised:
        jobs.ingest(HOSTILE, store=store)
    assert SHOWN in str(raised.value)


def test_tables_figures_and_progress_labels(store, cli, capsys):
    assert cli("sql", QUERY, "--store", store.path).stdout.count(SHOWN) == 2
    print_figures({HOSTILE: {HOSTILE: HOSTILE}}, as_json=False)
    assert capsys.readouterr().out == f"{SHOWN}.{SHOWN}  {SHOWN}\n"
    assert SHOWN in describe([Activity(HOSTILE, unit="files")])[2]


def test_json_is_harmless_and_exact(store, cli):
    printed = cli("sql", QUERY, "--json", "--store", store.path).stdout
    assert is_harmless(printed) and json.loads(printed) == [{HOSTILE: HOSTILE}]


def test_csv_is_exact_in_a_pipe_and_harmless_on_a_terminal(store, cli):
    arguments = ["sql", QUERY, "--format", "csv", "--store", store.path]
    assert cli(*arguments).stdout_bytes.count(HOSTILE.encode()) == 2
    screen, terminal = pty.openpty()
    subprocess.run([CITEHOP, *arguments], stdout=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
        while piece := file.read(4096):
            shown += piece
    assert shown.decode().count(SHOWN) == 2


def test_redirected_output_is_utf8_under_a_windows_code_page(store):
    query = "SELECT '李 Łukasz → Σ' AS name FROM range(1001)"
    windows = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([CITEHOP, "sql", query, "--store", store.path], env=windows, capture_output=True, check=True)
    assert "李 Łukasz → Σ" in done.stdout.decode() and done.stderr.decode().startswith("…")
