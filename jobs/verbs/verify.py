from pathlib import Path

import pyarrow as pa

from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.featurestore.answers import recorded_answers, verify_answer
from citehop.featurestore.history import all_files
from citehop.featurestore.outputs import FilePath
from citehop.jobs.runtime.opening import StoreLike, open_store
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.frames import Table, TableKind, check_kind, convert
from citehop.schemas.keywords import public
from citehop.schemas.progress import log, progress
from citehop.schemas.wording import in_callers_terms

_SCHEMA = pa.schema({"file": pa.string(), "of": pa.string(), "problem": pa.string()})


@public()
def verify(*answers: FilePath, to: TableKind = "arrow", store: StoreLike = DEFAULT_STORE) -> Table:
    """Problems, a row each (file, of, problem): of these answers of `rank`, or else of a store and its answers.

    Args:
        answers: Answer files or zips that `rank` wrote.

    >>> len(citehop.verify())
    0
    """
    check_kind(to)
    problems = []
    if not answers:
        opened = open_store(store)
        problems = _damaged_files(opened)
        if not any(problem["of"] == "table answers" for problem in problems):
            answers = tuple(recorded_answers(opened.files, opened.manifest))
    for answer in answers:
        problems += [
            {"file": str(answer), "of": "answer", "problem": in_callers_terms(problem)}
            for problem in verify_answer(Path(answer))
        ]
        log.info("Checked %s.", answer)
    return convert(pa.Table.from_pylist(problems, _SCHEMA), to)


def _damaged_files(store: Store) -> list[dict[str, str]]:
    owners = all_files(store.files, store.manifest)
    intact = list(progress(map_in_threads(store.files.is_intact, owners), "verify", len(owners), "files"))
    log.info("Checked %s files of %s.", f"{len(owners):,}", store.path)
    # What a writer has replaced and collected meanwhile is no damage.
    current = all_files(store.files, store.newest_manifest())
    return [
        {"file": file, "of": owner, "problem": "truncated or altered" if (store.path / file).exists() else "missing"}
        for (file, owner), sound in zip(owners.items(), intact, strict=True)
        if not sound and file in current
    ]
