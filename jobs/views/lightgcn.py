"""LightGCN (He et al., SIGIR 2020), CAGCN or CAGCN* (Wang, Zhao, Zhang and Derr, WWW 2023). It needs the extra `gnn`.

The three differ only in the weight of the edge from j to t. With d the degrees, and c the neighbours that j shares with
another neighbour k of t:

    similarity   jc = c / (dj + dk − c)     sc = c / √(dj·dk)     cn = c     lhn = c / (dj·dk)
    p(j, t)      the mean similarity of j to t's neighbours, j included, normalised over the edges into t
    a(j, t)      1 / √(dj·dt)
    weight       lightgcn: a     cagcn: γ · p · Σk a(k, t)     cagcn*: γ · p + a

Early stopping sets aside up to 5% of the snapshot's own reads, and never sees a holdout. They return for the final
propagation.

The built-in view has the settings of `seed259`, so declare a view of your own for the defaults below.
`--device cuda` trains with torch's sparse product. That code is **untested on a GPU**.
"""

from dataclasses import replace

from citehop.jobs.views._embeddings import ScoreSettings, embedding_view
from citehop.models.embeddings.lightgcn import LightGcn
from citehop.models.relative import Statistic
from citehop.schemas.view import View


class Params(ScoreSettings, LightGcn):
    statistics: tuple[Statistic, ...] = ("rank", "author_pct", "author_rank")


def declare(name: str, params: Params) -> View:
    view = embedding_view(name, params, "The author's vector · the paper's, after propagation")
    return replace(view, version="4")  # that of `lightgcn_variants` too, so that the two can share a fit
