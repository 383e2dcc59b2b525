"""citehop predicts which papers an author will want. Each verb of the command line is a function here.

    data         ingest, add_pairs, restore, drop, gc, status, verify, search
    features     define, materialize, export, vectors, sql
    pairs        train, score, run, demo
    judging      evaluate, compare, ablate, explain, report, use
    lists        recommend, recommender, topn
    audiences    audience, audience_finder
    events       rank
    the server   serve
    preferences  show_progress, memory_budget

`Store` reads features and runs SQL. `citehop.engine` has the pruned sparse products. Bad input raises a `CitehopError`.
Everything loads on first use, so importing this package costs nothing.

>>> import citehop
>>> citehop.sql("SELECT count(*) AS pairs FROM test.pairs", to="pandas")
   pairs
0    300
"""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

# In a checkout, this folder hides the installed package and holds none of its sub-packages. So look there too.
__path__ = extend_path(__path__, __name__)

from citehop import engine as engine
from citehop import jobs as jobs

__version__ = "0.2.0"

if TYPE_CHECKING:
    from citehop.featurestore import Store as Store
    from citehop.jobs import *  # noqa: F403
    from citehop.jobs.audiences.finder import AudienceFinder as AudienceFinder
    from citehop.jobs.lists.recommender import Recommender as Recommender
    from citehop.schemas.errors import CitehopError as CitehopError
else:
    _HOMES = {
        "AudienceFinder": "citehop.jobs.audiences.finder",
        "CitehopError": "citehop.schemas.errors",
        "Recommender": "citehop.jobs.lists.recommender",
        "Store": "citehop.featurestore",
        **dict.fromkeys(jobs.__all__, "citehop.jobs"),
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'citehop' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__", "engine", "jobs"]
