from collections.abc import Mapping
from typing import Any

from citehop.featurestore.readers.edges import Tabular
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.datasets.ingesting import read_pair_set
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.schemas.tables import Layout


def add_pairs(
    name: str,
    source: Tabular,
    *,
    store: StoreLike = DEFAULT_STORE,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """Store a file or table of author and paper, and any of label, weight, time and query, as the pair set `name`.

    A labelled set sees the graph without its pairs, whatever their labels.
    """
    layout = Layout.of(header, separator, encoding, columns)
    with writing_job(store, threads) as opened, opened.editing() as draft, opened.files.undoing_on_error():
        added = draft.pairs[name] = read_pair_set(opened.files, draft, opened.ids, name, source, layout)
    return {"pairs": name, "rows": added.rows, "distinct": added.distinct, "labelled": added.labelled}
