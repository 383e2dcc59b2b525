from collections.abc import Mapping

from numpy import ndarray

from citehop.featurestore.readers.attributetables import attribute_table
from citehop.featurestore.readers.inputs import edge_list
from citehop.featurestore.readers.recognition import recognise
from citehop.featurestore.readers.vectors import content_input
from citehop.jobs.datasets.content import NO_MODEL, TFIDF
from citehop.jobs.datasets.ingesting import ingest_inputs
from citehop.jobs.features.catalog import keep_known_views
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.verbs._results import Ingested
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import InputError, require_extra
from citehop.schemas.frames import TableSource, as_source
from citehop.schemas.keywords import public
from citehop.schemas.tables import Layout


@public()
def ingest(
    *paths: TableSource,
    store: StoreLike = DEFAULT_STORE,
    reads: TableSource | None = None,
    cites: TableSource | None = None,
    coauthors: TableSource | None = None,
    wrote: TableSource | None = None,
    papers: TableSource | None = None,
    authors: TableSource | None = None,
    content: TableSource | ndarray | None = None,
    test: TableSource | None = None,
    period: str | float | None = None,
    text_model: str | None = None,
    replace: bool = False,
    supersede: bool = False,
    header: bool | None = None,
    separator: str | None = None,
    list_separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    threads: int | None = None,
) -> Ingested:
    """Add files, folders or tables to the dataset, and return its sizes.

    A file that was ingested before takes the place of its earlier self; `replace` drops all earlier data.
    `test` becomes the pair set of that name, with a `period` as in `add_pairs`.
    `columns` maps a role, such as `author`, to a name or number.
    `text_model` is `tfidf`, `none` or a sentence-transformers model; the store keeps it for later ingests.
    `papers` and `authors` are tables of attributes: ids, and any columns to add to the SQL tables of those names.
    Nothing changes unless everything can be read.

    Args:
        paths: Files, folders or tables. Each is recognised by what it holds.
        supersede: Make the graph exactly the one given, as `run` does. Content of the same graph stays.

    >>> import pandas as pd
    >>> reads = pd.DataFrame({"author": ["ann", "ann", "bo"], "paper": ["p1", "p2", "p2"]})
    >>> sizes = citehop.ingest(reads=reads, store="library")
    >>> sizes.authors, sizes.papers, sizes.reads.rows
    (2, 2, 3)
    """
    layout = Layout.of(header, separator, encoding, columns, list_separator)
    if text_model not in (None, TFIDF, NO_MODEL):
        require_extra("text", f"The text model {text_model!r}")
    named = {"reads": reads, "cites": cites, "coauthors": coauthors, "wrote": wrote}
    with writing_job(store, threads, create=True) as opened:
        held = [] if replace else opened.manifest.dataset.sources
        earlier = [] if supersede else held
        found = recognise([as_source(path) for path in paths], layout, earlier, has_content=content is not None)
        inputs = found.inputs + [
            edge_list(name, as_source(source), layout, earlier) for name, source in named.items() if source is not None
        ]
        for side, described in (("paper", papers), ("author", authors)):
            if described is not None:
                inputs.append(attribute_table(side, as_source(described), layout, earlier))
        if content is not None:
            inputs.append(content_input(content if isinstance(content, ndarray) else as_source(content), layout))
        if not inputs and not (held and (text_model or test is not None or period is not None)):
            raise InputError("There is nothing to ingest. Name a folder or a file, or give --reads.")
        test = found.test if test is None else as_source(test)
        sizes = ingest_inputs(
            inputs,
            store=opened,
            test=test,
            period=period,
            layout=layout,
            text_model=text_model,
            replace=replace,
            supersede=supersede,
        )
        with opened.editing() as draft:
            keep_known_views(opened, draft)
    return Ingested(sizes)
