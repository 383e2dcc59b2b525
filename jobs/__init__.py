"""What users run: each verb of the command line, as a function.

Verbs load on first use, so that importing this package costs nothing. Editors and type checkers read the list below.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from citehop.jobs import verbs

if TYPE_CHECKING:
    from citehop.jobs.verbs.ablate import ablate as ablate
    from citehop.jobs.verbs.add_pairs import add_pairs as add_pairs
    from citehop.jobs.verbs.audience import audience as audience
    from citehop.jobs.verbs.audience_finder import audience_finder as audience_finder
    from citehop.jobs.verbs.compare import compare as compare
    from citehop.jobs.verbs.define import define as define
    from citehop.jobs.verbs.demo import demo as demo
    from citehop.jobs.verbs.drop import drop as drop
    from citehop.jobs.verbs.evaluate import evaluate as evaluate
    from citehop.jobs.verbs.explain import explain as explain
    from citehop.jobs.verbs.export import export as export
    from citehop.jobs.verbs.gc import gc as gc
    from citehop.jobs.verbs.ingest import ingest as ingest
    from citehop.jobs.verbs.materialize import materialize as materialize
    from citehop.jobs.verbs.memory_budget import memory_budget as memory_budget
    from citehop.jobs.verbs.rank import rank as rank
    from citehop.jobs.verbs.recommend import recommend as recommend
    from citehop.jobs.verbs.recommender import recommender as recommender
    from citehop.jobs.verbs.report import report as report
    from citehop.jobs.verbs.restore import restore as restore
    from citehop.jobs.verbs.run import run as run
    from citehop.jobs.verbs.score import score as score
    from citehop.jobs.verbs.search import search as search
    from citehop.jobs.verbs.serve import serve as serve
    from citehop.jobs.verbs.show_progress import show_progress as show_progress
    from citehop.jobs.verbs.sql import sql as sql
    from citehop.jobs.verbs.status import status as status
    from citehop.jobs.verbs.topn import topn as topn
    from citehop.jobs.verbs.train import train as train
    from citehop.jobs.verbs.use import use as use
    from citehop.jobs.verbs.vectors import vectors as vectors
    from citehop.jobs.verbs.verify import verify as verify
else:
    __all__ = [module.name for module in iter_modules(verbs.__path__) if not module.name.startswith("_")]

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"citehop.jobs has no verb {name!r}")
        return getattr(import_module(f"{verbs.__name__}.{name}"), name)

    def __dir__() -> list[str]:
        return __all__
