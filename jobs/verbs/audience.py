from typing import Unpack

import pyarrow as pa

from citehop.featurestore.conditions import Where
from citehop.featurestore.filters import Exclude, reusable
from citehop.featurestore.outputs import FilePath, check_output, write_output
from citehop.jobs.audiences.finder import AudienceFinder
from citehop.jobs.audiences.loading import audience_model
from citehop.jobs.audiences.requests import Lookup, Pool
from citehop.jobs.audiences.training import DEFAULT_NAME, AudienceConfig
from citehop.jobs.lists.recommender import Names
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, job_threads, open_store
from citehop.jobs.verbs._settings import AudienceSettings
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.frames import Table, TableKind, TableSource, check_kind, convert
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Manifest


@public(AudienceConfig)
def audience(
    papers: Names = (),
    *,
    drafts: TableSource | None = None,
    top: int = 10,
    pool: Pool | None = None,
    conflicts: bool = False,
    conflict_years: int | None = None,
    keep_readers: bool = False,
    where: Where | None = None,
    exclude: Exclude | None = None,
    model: str = DEFAULT_NAME,
    retrain: bool = False,
    out: FilePath | None = None,
    to: TableKind = "arrow",
    store: StoreLike = DEFAULT_STORE,
    threads: int | None = None,
    **settings: Unpack[AudienceSettings],
) -> Table:
    """Readers or reviewers for some papers, given by id, DOI or title, or for the `drafts` in a file or table.

    A score is the chance that the author will read or cite the paper. Without references in the data it is how close
    the author's papers are in text. Either is comparable between papers.

    A paper's own authors are left out. So are those who have read it already, unless `keep_readers` or a `pool` is
    given: a file, table or list of the only authors to rank. `conflicts` also leaves out people at the paper's
    institutions, and its authors' co-authors of the last four years, or of `conflict_years`. `where` is a condition on
    `authors`. `exclude` names authors, or pairs of an author and a paper or draft, such as declared conflicts.

    The `model` is trained on first use; `audience_finder` loads it once for many requests.

    Args:
        papers: One paper or several, each by id, DOI or title.

    >>> readers = citehop.audience(42, top=3, to="pandas")
    >>> list(readers.columns)
    ['paper', 'rank', 'author', 'score', 'name', 'reason']
    """
    check_kind(to)
    opened = open_store(store)
    path = None if out is None else check_output(out)
    excluded = None if exclude is None else reusable(exclude)
    guard_outputs(opened, path, inputs=[drafts, pool, excluded])

    def answer(_: Manifest) -> pa.Table:
        # Whatever can be refused is refused before training.
        lookup, dataset = Lookup(opened), opened.manifest.dataset
        request = lookup.request(
            papers,
            drafts,
            top=top,
            pool=pool,
            conflicts=conflicts,
            conflict_years=conflict_years,
            keep_readers=keep_readers,
            where=where,
            exclude=excluded,
        )
        trained = audience_model(opened, model, retrain, settings)
        if opened.manifest.dataset != dataset:  # training waited for another job's ingest
            return answer(opened.manifest)
        return AudienceFinder(opened, trained, lookup).answer(request)

    with job_threads(threads):
        table = opened.read(answer)
    if path is not None:
        write_output(path, [table])
    return convert(table, to)
