"""Which models a verb is about, and their judge.

## Kinds of model

| kind | made by | judged by | on | baselines |
|---|---|---|---|---|
| stacker | `train` | F1, AUC | Its training pairs, out of fold | Popularity, common neighbours, Adamic–Adar |
| recommender | `recommend` | Recall@20, NDCG@20 | The test split of `topn` | Retrieval alone, the most-read papers |
| ranker | `rank` | MRR, Recall@10 | The latest 15% of the events | Recency, popularity, EdgeBank |

`compare`, `ablate`, `explain`, `report` and `score` take a model of any of these kinds. They do not take the kinds
`newcomer`, which serves `--like` and `--drafts`, and `finder`, which serves `audience`. A model refuses views whose
parameters or code have changed since its training, and names them.

Where `explain` or `report` is given no model, it takes a stacker if there is one, and otherwise the kind of the newest
model. Of that kind it takes `default`, `recommender` or `rank`, or else the newest.

In their tables, `_low` and `_high` bound a 95% interval of the first metric, from 2,000 resamples of whole authors.
`gain` is that metric less the first row's, on the same resamples. A difference is beyond sampling noise if its interval
leaves out 0, even where the two metrics' own intervals overlap. Known pairs are left out, and `agrees_with_NAME` is the
share of pairs with the same answer.

- For F1, each row of the table is cut at its own best threshold.
- A pair that a stacker has trained on is scored by the fold that did not see it. In a set that one of the models has
  trained on, [Strangers] are left out, as in `train`.
- Stackers are also set beside each single view. In `compare` and `report` that is the view's strongest column, of the
  kind `source`. In `ablate` it is a model of that view alone.
"""

from collections.abc import Sequence

from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.judging.judge import Judge
from citehop.jobs.training.compatibility import check_features
from citehop.schemas.errors import ConfigError
from citehop.schemas.manifest import Manifest


def default_models(manifest: Manifest) -> list[str]:
    """The stackers or, if there is none, the models of the newest one's kind; the oldest first."""
    kinds = [model.kind for model in manifest.models.values() if model.kind not in ("newcomer", "finder")]
    wanted = kinds[-1] if kinds and "stacker" not in kinds else "stacker"
    return [name for name, model in manifest.models.items() if model.kind == wanted]


def default_model(manifest: Manifest) -> str | None:
    """The one that has its verb's default name, or else the newest of the `default_models`."""
    names = default_models(manifest)
    usual = (name for name in ("default", "recommender", "rank") if name in names)
    return next(usual, names[-1] if names else None)


def judge_of(store: Store, names: Sequence[str], device: str = "cpu", executor: str = "local") -> Judge:
    """The judge of these models, which must be of one kind and still have their features."""
    catalog, kinds = Catalog(store), {name: store.manifest.model(name).kind for name in names}
    if len(set(kinds.values())) > 1:
        told = ", ".join(f"{name!r} is a {kind}" for name, kind in kinds.items())
        raise ConfigError(f"These models answer different questions, so they cannot be compared: {told}.")
    for name in names:
        check_features(store, catalog, name)
    return judge_class(kinds[names[0]])(store, catalog, device, executor)


def judge_class(kind: str) -> type[Judge]:
    """Each kind brings its own kernels, so only the one that is wanted is loaded."""
    if kind == "newcomer":
        raise ConfigError(
            "That model ranks papers for --like or --drafts, which are not in the data, so it scores no pairs. "
            "Name a stacker, a recommender or a ranker."
        )
    if kind == "finder":
        raise ConfigError("That model ranks authors for `citehop audience`. Name a stacker, a recommender or a ranker.")
    if kind == "stacker":
        from citehop.jobs.judging.stackers import StackerJudge

        return StackerJudge
    if kind == "recommender":
        from citehop.jobs.judging.recommenders import RecommenderJudge

        return RecommenderJudge
    from citehop.jobs.judging.rankers import RankerJudge

    return RankerJudge
