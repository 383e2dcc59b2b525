"""Skip-gram on DeepWalk, node2vec or BFMR walks.

With `p` and `q` both 1 the walks are DeepWalk's, and otherwise node2vec's. Walks are made as they are needed and never
kept, and node2vec samples by rejection, so it has no tables for each edge. A whole window shares one set of negatives,
and frequent nodes are not subsampled. It trains without locks, so a seed repeats its values only on one thread. Once
stored, the vectors do not change.

A BFMR walk (Zhao and Chen) holds papers alone, and starts with the paper's citation neighbours, in either direction and
in random order. Then `app` goes to another paper by one of its authors, `pp` to a paper that it cites, and `papp` to a
paper by an author of one that it cites. Each then follows citations, and returns to its start at a dead end.

Where walks hold no authors, an author's vector is the mean of the papers that they wrote, or else read.
"""

from citehop.jobs.views._embeddings import ScoreSettings, embedding_view
from citehop.models.embeddings.walks import Walks
from citehop.models.relative import Statistic
from citehop.schemas.view import View


class Params(ScoreSettings, Walks):
    statistics: tuple[Statistic, ...] = ("z", "pct", "author_z", "author_rank", "author_pct")
    geometry: bool = True
    """Also give five columns that compare the two input vectors."""


def declare(name: str, params: Params) -> View:
    meaning = "The author's input vector · the paper's output vector, plus the reverse"
    return embedding_view(name, params, meaning, geometry=params.geometry)
