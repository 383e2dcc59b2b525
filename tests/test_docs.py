"""The manual's examples run and print what it shows, and its links and options exist."""

import re
import shutil

import pytest
from doc_examples import BLOCK, PAGES, ROOT, agree, run_page, starts_with_demo

from citehop import jobs
from citehop.jobs.cli import main

DOCS = ROOT / "docs"
# The examples of the reference are doctests, which tests/library runs.
WRITTEN = [page for page in PAGES if page.parent.name != "reference"]


def name(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options(command):
    own = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    verbs = command.list_commands(None) if hasattr(command, "list_commands") else []
    return own.union(*(options(command.get_command(None, verb)) for verb in verbs))


@pytest.mark.parametrize("page", [*WRITTEN, ROOT / "CHANGELOG.md"], ids=name)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("page", WRITTEN, ids=name)
def test_commands_that_are_not_run_have_real_options(page):
    for verb, rest in re.findall(r"(?:`|^ {4})citehop (\w+)([^`\n]*)", prose(page), re.MULTILINE):
        assert set(re.findall(r"--\w[\w-]*", rest)) <= options(main.get_command(None, verb))
    if page.parent.name == "guides":
        assert set(re.findall(r"(?<=[` ])--\w[\w-]*", prose(page))) <= options(main)


@pytest.fixture(scope="module")
def after_demo(tmp_path_factory):
    """A folder in which the demo has run. The pages that begin with it then find it up to date."""
    folder = tmp_path_factory.mktemp("demo")
    jobs.demo(store=folder / "citehop-demo")
    return folder


@pytest.mark.parametrize("page", [page for page in WRITTEN if BLOCK.search(page.read_text("utf-8"))], ids=name)
def test_examples_print_what_is_shown(page, tmp_path, request, loopback_only):
    text = page.read_text("utf-8")
    if starts_with_demo(text):
        shutil.copytree(request.getfixturevalue("after_demo"), tmp_path, dirs_exist_ok=True)
    elif page.parent == DOCS:  # these take a store for granted
        jobs.ingest(request.getfixturevalue("course_folder"), store=tmp_path / "citehop-store")
        jobs.materialize("counts", store=tmp_path / "citehop-store")
    for block, real in run_page(text, tmp_path, loopback_only):
        if not agree(block["text"], real, bool(block["roughly"])):
            assert real == block["text"], f"To renew it, run: python tests/doc_examples.py {name(page)}"
    if "--executor ray" in text and loopback_only is None:
        pytest.skip("all but Ray's example ran: Ray starts only in a network namespace, which needs `unshare` and `ip`")


@pytest.mark.parametrize(
    ("real", "exactly", "roughly"),
    [
        ("Lists (9.9 s)\n----\n1 P1 0.50001 near\n2 P2 0.45 far\n", True, True),
        ("Lists (0.1 s)\n---\n1 P2 0.49 far\n2 P1 0.47 near\n", False, True),
        ("Lists (0.1 s)\n---\n1 P1 0.9 near\n2 P2 0.45 far\n", False, False),
        ("Lists (0.1 s)\n---\n1 P1 0.5 near\n", False, False),
        ("No model has a score of 0.5 or 0.45\n", False, False),
    ],
)
def test_what_counts_as_the_same_output(real, exactly, roughly):
    shown = "Lists (0.1 s)\n---\n1 P1 0.5 near\n2 P2 0.45 far\n"
    assert (agree(shown, real), agree(shown, real, roughly=True)) == (exactly, roughly)


def test_the_demo_keeps_an_edited_example(after_demo, tmp_path):
    store = shutil.copytree(after_demo / "citehop-demo", tmp_path / "citehop-demo")
    (store / "examples" / "reads.csv").write_text("mine")
    assert jobs.demo(store=store).truth.f1 > 0.9
    assert (store / "examples" / "reads.csv").read_text() == "mine"
