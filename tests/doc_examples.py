"""Runs the fenced examples of the manual. To renew the output that the pages show:

    python tests/doc_examples.py [PAGE...]

A page's blocks run in order, in a folder that holds the demo's example files:

    ```sh, ```python, ```sql   are run, and must succeed
    ```ANY title="NAME"        is saved as that file
    ```output                  is what the last command before it prints, on stdout and stderr
    ```output only="REGEX"     is the lines of that which match, and then `...`
    ```output roughly          comes from a model that differs between processors: see `agree`
"""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
import tempfile
import urllib.request
from collections import Counter
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from citehop.jobs.cli import main
from citehop.jobs.verbs.demo import write_examples

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
BLOCK = re.compile(
    r'^```(?P<language>\w+)(?P<roughly> roughly)?(?: title="(?P<title>.+)"| only="(?P<only>.+)")?\n'
    r"(?P<text>(?:.*\n)*?)```",
    re.MULTILINE,
)
CITEHOP = Path(sys.executable).with_name("citehop")

_SHOWN_ADDRESS = "http://127.0.0.1:8000"
_ONLY_ON_SLOW_RUNS = re.compile(r"Compiling kernels|\w+ \d\d:\d\d \.\.\.")
_DIFFERS_BY_RUN = re.compile(r"\(\d+\.\d s\)|\b[0-9a-f]{16}\b")  # a stage's time, and a hash
_DECIMAL = re.compile(r"-?\d+\.\d+(?:e-\d+)?")


class Terminal(contextlib.ExitStack):
    """Runs a page's commands: citehop's in this process where it can, and `cd`, `head` and `curl`."""

    def __init__(self, loopback_only):
        super().__init__()
        self.loopback_only, self.address, self.python_names = loopback_only, None, {}

    def run_block(self, language, text):
        if language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(text, self.python_names)
            return printed.getvalue()
        if language == "sql":
            return self.citehop("sql", text)
        assert language == "sh", f"a block of {language} needs a title"
        commands = [shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines()]
        printed = [getattr(self, program)(*words) for program, *words in filter(None, commands)]
        return printed[-1]

    def citehop(self, *words):
        if words[0] == "serve":
            return self._serve(words)
        if "ray" in words:
            return self._on_ray(words)
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    def _serve(self, words):
        command = [CITEHOP, *words, "--port", "0", "--workers", "1"]
        server = self.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        self.callback(server.terminate)
        printed = ""
        for line in server.stderr:
            printed += line
            if found := re.search(r"http://[\d.:]+", line):
                self.address = found[0]
                return printed.replace(self.address, _SHOWN_ADDRESS)
        raise AssertionError(printed)

    def _on_ray(self, words):
        """Ray must be configured before it is imported, so it gets a process of its own, with no network."""
        if self.loopback_only is None:
            return ""
        done = subprocess.run([*self.loopback_only, CITEHOP, *words], capture_output=True, text=True)
        assert done.returncode == 0 and "local Ray" in done.stderr, done.stderr
        return done.stderr + done.stdout

    def curl(self, url):
        assert url.startswith(_SHOWN_ADDRESS)
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxy.open(url.replace(_SHOWN_ADDRESS, self.address)) as answer:
            return answer.read().decode() + "\n"

    def cd(self, folder):
        os.chdir(folder)
        return ""

    def head(self, count, file):
        return "".join(Path(file).read_text().splitlines(keepends=True)[: -int(count)])


def starts_with_demo(text):
    return "\ncitehop demo" in text


def run_page(text, folder, loopback_only=None):
    """Run every block in `folder`. Returns each block of output with what it should show."""
    if not starts_with_demo(text):
        write_examples(folder)
    outputs, printed = [], ""
    with contextlib.chdir(folder), Terminal(loopback_only) as terminal:
        for block in BLOCK.finditer(text):
            if block["title"]:
                Path(block["title"]).write_text(block["text"])
            elif block["language"] == "output":
                outputs.append((block, _excerpt(printed, block["only"] or "")))
            elif block["language"] != "mermaid":
                printed = terminal.run_block(block["language"], block["text"])
    return outputs


def _excerpt(printed, only):
    lines = [line.rstrip() for line in printed.splitlines() if not _ONLY_ON_SLOW_RUNS.match(line)]
    shown = [line for line in lines if re.search(only, line)]
    assert shown, f"Nothing to show of:\n{printed}"
    return "".join(f"{line}\n" for line in (shown if shown == lines else [*shown, "..."]))


def agree(shown, real, roughly=False):
    """Whether two outputs differ only in times, hashes, and what may differ between processors.

    That is the last digits of a decimal. But where trees learn from rounded features, another processor grows other
    trees. Scores then move by a few hundredths and close rows change places, which `roughly` allows.
    """
    (shown_words, shown_decimals), (real_words, real_decimals) = _words_and_decimals(shown), _words_and_decimals(real)
    if len(shown_decimals) != len(real_decimals):
        return False
    if not roughly:
        return shown_words == real_words and np.allclose(shown_decimals, real_decimals, rtol=1e-3)
    are_scores_near = np.allclose(shown_decimals, real_decimals, atol=0.1)
    shared = Counter(shown_words) & Counter(real_words)
    return are_scores_near and shared.total() >= 0.6 * max(len(shown_words), len(real_words))


def _words_and_decimals(output):
    output = re.sub("-{2,}", "--", _DIFFERS_BY_RUN.sub("", output))  # a table is as wide as its digits
    return _DECIMAL.sub("#", output).split(), [float(decimal) for decimal in _DECIMAL.findall(output)]


def renew(page):
    text = page.read_text()
    with tempfile.TemporaryDirectory() as folder:
        for block, real in reversed(run_page(text, Path(folder))):
            text = text[: block.start("text")] + real + text[block.end("text") :]
    page.write_text(text)


if __name__ == "__main__":
    for page in [Path(name) for name in sys.argv[1:]] or [page for page in PAGES if "```output" in page.read_text()]:
        print(page)
        renew(page)
