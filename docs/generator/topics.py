"""The rules that stand in modules' docstrings: on which page each goes, and which verbs link to it."""

import re
from collections.abc import Iterator
from functools import cache

from docs.generator.markdown import UNDESCRIBED, headings, link
from docs.generator.source import ROOT, module_text

# page → file → the verbs that link to its rules
TOPICS = {
    "command-line.md": {
        "jobs/cli/__init__.py": "",
    },
    "python.md": {
        "jobs/verbs/__init__.py": "",
        "models/embeddings/interface.py": "",
        "engine/__init__.py": "",
    },
    "inputs.md": {
        "featurestore/readers/recognition.py": "ingest run",
        "featurestore/readers/delimited.py": "ingest add_pairs",
        "featurestore/readers/edges.py": "ingest run add_pairs",
        "featurestore/readers/graphfiles.py": "",
        "featurestore/timeaxis.py": "ingest add_pairs rank",
        "featurestore/readers/works.py": "ingest run",
        "featurestore/readers/bibliography.py": "ingest",
        "featurestore/matching/__init__.py": "ingest",
        "featurestore/attributes.py": "ingest",
        "featurestore/readers/attributetables.py": "ingest",
        "featurestore/readers/vectors.py": "ingest",
        "featurestore/sources.py": "ingest run",
        "featurestore/reissues.py": "ingest",
        "featurestore/directory.py": "recommend audience explain add_pairs export score",
        "jobs/datasets/searching.py": "search",
        "featurestore/libraries.py": "recommend",
        "featurestore/drafts.py": "recommend audience",
        "featurestore/readers/pools.py": "audience",
        "featurestore/filters.py": "recommend audience",
        "featurestore/readers/queries.py": "rank",
        "featurestore/readers/answers.py": "evaluate",
        "featurestore/readers/textfiles.py": "",
    },
    "store.md": {
        "featurestore/pairsets.py": "add_pairs materialize export score",
        "featurestore/crossfit.py": "add_pairs train",
        "featurestore/periods.py": "add_pairs",
        "jobs/datasets/unread_columns.py": "add_pairs export score",
        "jobs/pairs/asked.py": "export score",
        "featurestore/features.py": "materialize export status drop",
        "featurestore/outputs.py": "export score recommend audience sql",
        "featurestore/answers.py": "rank verify",
        "featurestore/history.py": "restore drop gc",
        "featurestore/relocation.py": "",
        "featurestore/budgets.py": "memory_budget",
        "jobs/runtime/ray_executor.py": "materialize score recommend rank",
        "featurestore/files.py": "verify",
        "models/processes.py": "",
    },
    "models.md": {
        "jobs/judging/kinds.py": "compare ablate explain report score",
        "jobs/training/lifecycle.py": "use train recommender gc drop",
        "jobs/training/settings.py": "train recommend rank topn",
        "jobs/datasets/holdouts.py": "train run",
        "jobs/datasets/timed_holdouts.py": "train run",
        "models/strangers.py": "train export",
        "jobs/pairs/calibrating.py": "score run",
        "jobs/judging/variants.py": "ablate report",
        "jobs/judging/rankings.py": "compare ablate report score explain",
        "jobs/lists/training.py": "recommend recommender topn",
        "jobs/lists/ageing.py": "recommend recommender audience audience_finder status",
        "jobs/lists/newcomer_training.py": "recommend",
        "jobs/datasets/splits.py": "topn",
        "jobs/audiences/training.py": "audience audience_finder",
        "jobs/audiences/conflicts.py": "audience",
        "featurestore/namesakes.py": "audience",
        "jobs/events/evaluating.py": "rank",
        "jobs/events/answering.py": "rank",
        "jobs/events/training.py": "rank",
    },
    "views.md": {
        "schemas/recipes.py": "define materialize",
        "jobs/views/__init__.py": "",
        "models/relative.py": "",
        "featurestore/shown.py": "",
        "schemas/relations.py": "define",
        "featurestore/relationgraphs.py": "",
    },
    "sql.md": {
        "featurestore/sql.py": "sql",
        "featurestore/inventory.py": "",
        "jobs/runtime/runs.py": "",
        "featurestore/functions.py": "sql",
    },
    "http.md": {
        "jobs/server/api.py": "serve",
        "jobs/server/gate.py": "serve",
        "jobs/server/workers.py": "serve",
    },
}


@cache
def _rules_in(file: str) -> str:
    """What comes before the first heading is for those who work on the code."""
    _, heading, rest = module_text(file).partition("\n## ")
    assert heading, f"The docstring of {file} has no heading."
    return f"## {rest}"


def rules(page: str) -> Iterator[str]:
    yield from map(_rules_in, TOPICS.get(page, {}))


def rules_of(verb: str) -> str:
    """A line of links to the rules that hold for a verb."""
    links = [
        link(headings(_rules_in(file))[0], page)
        for page, files in TOPICS.items()
        for file, verbs in files.items()
        if verb in verbs.split()
    ]
    return f"Rules: {' · '.join(links)}" if links else ""


def linked(text: str) -> str:
    """With a link for each `[Heading]` of a rule, and for each file of the source that is named."""
    pages = {title: page for page, files in TOPICS.items() for file in files for title in headings(_rules_in(file))}

    def as_link(match: re.Match[str]) -> str:
        if title := match["heading"]:
            title = " ".join(title.split())
            return link(title, pages[title]) if title in pages else f"{title} {UNDESCRIBED}"
        is_file = match["file"] and (ROOT / match["file"]).is_file()
        return f"[{match[0]}](../../{match['file']})" if is_file else match[0]

    # Code is matched too, so that no bracket within it counts.
    pattern = r"(?s)```.*?```|`(?P<file>\w+/[\w/]+\.\w+)`|`[^`]*`|\[(?P<heading>[A-Z][a-z][\w\s,'-]*)\](?!\()"
    return re.sub(pattern, as_link, text)
