from collections.abc import Mapping

from citehop.jobs.datasets.given_pairs import read_pair_set
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.verbs._results import AddedPairs
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.frames import TableSource, as_source
from citehop.schemas.keywords import public
from citehop.schemas.tables import Layout


@public()
def add_pairs(
    name: str,
    source: TableSource,
    *,
    period: str | float | None = None,
    store: StoreLike = DEFAULT_STORE,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    threads: int | None = None,
) -> AddedPairs:
    """Store a file or table of author and paper, and any of label, weight, time and query, as the pair set `name`.

    A labelled set sees the graph without its pairs, whatever their labels. A timed row sees the graph as of its own
    time, rounded down to a `period`: `year`, `quarter`, `month`, `week`, `day`, `hour`, `minute`, `exact`, or a number
    where times are numbers. By default, the dataset's own times decide.

    Args:
        name: The name of the pair set, which is also its schema in SQL.
        source: The file or table of pairs.

    >>> import pandas as pd
    >>> citehop.add_pairs("mine", pd.DataFrame({"author": [1, 1, 2], "paper": [7, 7, 9]}))
    AddedPairs
      pairs     mine
      rows      3
      distinct  2
      labelled  False
    """
    layout = Layout.of(header, separator, encoding, columns)
    with writing_job(store, threads) as opened, opened.editing() as draft, opened.files.undoing_on_error():
        added = read_pair_set(opened, draft, opened.ids, name, as_source(source), layout, period)
        draft.pairs[name] = added
    return AddedPairs({"pairs": name, "rows": added.rows, "distinct": added.distinct, "labelled": added.labelled})
