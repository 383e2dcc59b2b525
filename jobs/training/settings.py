"""The one rule for a model's settings: its kind's defaults, then its feature set's own, then the user's.

## Which settings hold

Your own settings come first, then those in `[training.SET]` of the feature set, then the general defaults. The settings
of a built-in set hold only for the kind of model that they were tuned for. Of your own set's, a recommender or ranker
takes those that it has too. A model that trains unasked, as for `recommend` and `audience`, keeps the settings that you
gave until you change them or drop it.

`--lightgbm` adds to the set's own parameters, and `NAME=null` takes one of those away. All are checked before any work,
except those that list a value for each column.

- Aliases work. `n_estimators`, `eta`, `num_leaves`, `reg_lambda` and `min_child_samples` set citehop's own options.
- `bagging_fraction`, or `subsample`, turns `bagging_freq` on, unless you set that too.
- A stacker's `objective` must give probabilities: `binary` or `cross_entropy`.
- Unknown names are refused. So is what citehop decides itself: threads, early stopping, logging, classes, files and
  machines.
"""

from collections.abc import Mapping
from typing import Any

from citehop.jobs.features.catalog import Catalog, built_in_recipes
from citehop.models.tree_settings import Kind, tree_config
from citehop.schemas.manifest import Model
from citehop.schemas.training import TrainConfig


def model_config(catalog: Catalog, kind: type[Kind], features: str, given: Mapping[str, Any], where: str) -> Kind:
    """The settings `given`, over those in the table [training.SET] of the feature set."""
    of_set = catalog.training.get(features, {})
    if any(of_set is recipe.training.get(features) for recipe in built_in_recipes()):
        # Each was tuned for one kind of model: for recommenders if it says how to draw from lists, else for stackers.
        is_for_lists = "negative_share" in of_set
        is_meant = ("negative_share" in kind.model_fields) if is_for_lists else (kind is TrainConfig)
        return tree_config(kind, where, given, defaults=of_set if is_meant else {})
    if kind is not TrainConfig:  # a setting such as the folds means nothing to a ranker
        of_set = {name: value for name, value in of_set.items() if name in kind.model_fields}
    return tree_config(kind, where, of_set, given)


def with_kept_settings(model: Model | None, kind: type[Kind], given: Mapping[str, Any], where: str) -> dict[str, Any]:
    """The settings `given`, over those that the user gave for the stored model.

    A model that trains again unasked, when the data changes, must not forget them.
    """
    kept = {}
    if model is not None:
        # Store format 1 kept nothing else as a recommender's config.
        kept = model.config if model.kept_settings is None else model.kept_settings
    return tree_config(kind, where, given, defaults=kept).model_dump(exclude_unset=True)
