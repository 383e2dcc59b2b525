from functools import partial
from os import PathLike
from typing import Any, Unpack

import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.bibtex import bibtex
from citehop.featurestore.conditions import Where
from citehop.featurestore.directory import Directory
from citehop.featurestore.files import replacing
from citehop.featurestore.filters import Exclude, Filters, reusable
from citehop.featurestore.finder import directory_of
from citehop.featurestore.libraries import Like, liked_items, with_files
from citehop.featurestore.outputs import FilePath, check_output, write_output
from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.lists.newcomers import trained_model
from citehop.jobs.lists.recommender import Names, Recommender, check_request, listed
from citehop.jobs.lists.training import DEFAULT_NAME
from citehop.jobs.runtime.executors import use_executor
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, job_threads, open_store
from citehop.jobs.verbs._settings import ExecutorName, ListSettings
from citehop.jobs.verbs.recommender import recommender
from citehop.schemas.config import given_settings
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError
from citehop.schemas.frames import Table, TableKind, TableSource, check_kind, convert
from citehop.schemas.keywords import public
from citehop.schemas.progress import as_details, log

_FORMATS = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".bib")


@public(ListConfig)
def recommend(
    authors: Names = (),
    *,
    all: bool = False,
    like: Like = (),
    drafts: TableSource | None = None,
    model: str = DEFAULT_NAME,
    retrain: bool = False,
    top: int = 10,
    since: int | None = None,
    until: int | None = None,
    where: Where | None = None,
    exclude: Exclude | None = None,
    allow_unknown: bool = False,
    out: FilePath | None = None,
    to: TableKind = "arrow",
    store: StoreLike = DEFAULT_STORE,
    threads: int | None = None,
    executor: ExecutorName = "local",
    **settings: Unpack[ListSettings],
) -> Table:
    """Reading lists for some authors, for `all` or for a guest who would `like` some papers, or for `drafts`.

    The recommender `model` is trained on first use, and then serves new data too. `retrain` and `settings` are as
    for `recommender`, which loads it once for many requests. `where` is one SQL expression over `papers`, such as
    `"year > 2005"`, and `exclude` a file or table of papers, or of authors with papers. Both apply before retrieval.

    `like` takes papers, and libraries as files or tables. Beside authors, it names what they have just read. `drafts`
    is a file or table with ids and titles, and any abstracts, authors and references so far. Each has a model of its
    own, to which `retrain` and `settings` then apply.

    Args:
        authors: One author or several, each by id or name.
        like: Papers that a new reader likes, or that the `authors` have just read. Each is an id, a DOI, a title, or a
            library's file or table.

    >>> papers = citehop.recommend(17, top=3, to="pandas")
    >>> list(papers.columns)
    ['author', 'rank', 'paper', 'score', 'title', 'year', 'doi', 'reason']
    >>> list(papers["rank"])
    [1, 2, 3]
    """
    check_kind(to)
    named, liked, opened = listed(authors), liked_items(like), open_store(store)
    if bool(named or liked) + all + (drafts is not None) != 1:
        raise ConfigError("Say whom the list is for, in one way: name authors, or give --all, --like or --drafts.")
    is_for_newcomers = bool(liked) or drafts is not None
    if is_for_newcomers and model != DEFAULT_NAME:
        raise ConfigError("--like and --drafts have their own models. Leave out --model.")
    if is_for_newcomers and executor == "ray":
        raise ConfigError("--like and --drafts are answered on this machine. Leave out --executor.")
    if is_for_newcomers and settings.pop("features", None):
        log.info("The models for liked papers and drafts have their own features, so the feature set plays no part.")
    # Whatever can be refused is refused before training.
    check_request(top, since, until, dated="years" in opened.manifest.dataset.inputs)
    path = None if out is None else check_output(out, _FORMATS)
    liked = with_files(liked, Directory.of(opened, "paper")) if liked else []
    guard_outputs(opened, path, inputs=[exclude, drafts, *(item for item in liked if isinstance(item, PathLike))])
    Directory.of(opened, "author").find_all(named, allow_unknown=allow_unknown)
    exclude = None if exclude is None else reusable(exclude)
    if drafts is None:  # a list of drafts is read, and its filter made, before any training
        _check_filter(opened, where, exclude)
    request: dict[str, Any] = {"top": top, "since": since, "until": until, "to": "arrow"}
    request |= {"where": where, "exclude": exclude}
    with job_threads(threads), use_executor(executor):
        if is_for_newcomers:
            loaded = Recommender(
                opened, load=partial(trained_model, settings=given_settings(settings), retrain=retrain)
            )
        else:
            loaded = recommender(model, retrain=retrain, store=opened, threads=threads, **settings)
        if drafts is not None:
            lists = loaded.drafts(drafts, **request)
        elif liked and not named:
            lists = loaded.like(liked, **request)
        elif all:
            lists = loaded.recommend_all(**request)
        else:
            lists = loaded.recommend(named, like=liked, allow_unknown=allow_unknown, **request)
    if not len(lists) and drafts is None:
        log.info("No unread paper is left%s.", "" if since is None and until is None else " in those years")
    if path is not None and path.suffix.lower() == ".bib":
        with replacing(path) as temporary:
            temporary.write_text(as_bibtex(opened, lists), "utf-8")
    elif path is not None:
        write_output(path, [lists])
    return convert(lists, to)


def _check_filter(store: Store, where: Where | None, exclude: Exclude | None) -> None:
    """A training may move on to newer data, so the filter that is used is made after it."""
    if where is not None or exclude is not None:
        dataset = store.manifest.dataset
        directories = {side: directory_of(store, dataset, side, ids) for side, ids in store.ids.items()}
        with as_details():
            Filters(store.files, dataset, directories)(where, exclude)


def as_bibtex(store: Store, lists: pa.Table) -> str:
    return "".join(bibtex(store.files, store.manifest.dataset, lists))
