"""What venues, keywords and institutions add to `default` and to `recommend`, with paired intervals over authors."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import arguments, show

from citehop import jobs
from citehop.featurestore.features import column_names
from citehop.jobs.datasets.holdouts import ensure_holdouts
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.lists.judging import judging_split, lists_on
from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.runtime.opening import open_store, writing_job
from citehop.models.topn import by_author
from citehop.schemas.training import HoldoutConfig

TOP, INNER_SEED = 20, 1
ADDED = {"venues": "venue_affinity", "keywords": "keyword_affinity", "institutions": "colleagues"}
VIEWS = """
[views.keyword_affinity]
kind = "affinity"
relation = "K"
[views.colleagues]
kind = "paths"
paths = { colleagues_read = "I I.T R", colleagues_wrote = "I I.T W" }
"""


def define_variants(store: Path, recipe: Path) -> list[str]:
    """Declare the sets `default_NAME` and `recommend_NAME`: `plain` with no relation, and then each with one."""
    recipe.write_text(VIEWS)
    jobs.define(recipe, store=store)
    catalog = Catalog(open_store(store))
    added = {"plain": []} | {name: [view] for name, view in ADDED.items() if not catalog.lacking(view)}
    lines = [VIEWS, "[sets]"]
    for base in ("default", "recommend"):
        plain = [entry for entry in catalog.sets[base] if entry not in ADDED.values()]
        lines += [f"{base}_{name} = {json.dumps(plain + views)}" for name, views in added.items()]
    training = dict(catalog.training["default"])
    lightgbm = training.pop("lightgbm")
    settings = [f"{name} = {json.dumps(value)}" for name, value in training.items()]
    settings += [f"lightgbm.{name} = {json.dumps(value)}" for name, value in lightgbm.items()]
    for name in added:
        lines += [f"[training.default_{name}]", *settings]
    recipe.write_text("\n".join(lines))
    jobs.define(recipe, store=store)
    return list(added)


def pairs(store: Path, variants: list[str], threads: int) -> None:
    """Each set trains on inner holdouts, whose figures are those to choose by, and is judged on the outer one."""
    with writing_job(store, threads) as opened:
        (outer,) = ensure_holdouts(opened, HoldoutConfig())
    models = [f"default_{name}" for name in variants]
    trained = [jobs.train(name, hide=outer, seed=INNER_SEED, store=store, threads=threads) for name in models]
    show([{"inner holdouts": name, "AUC": own["auc"]} for name, own in zip(models, trained, strict=True)])
    compared = jobs.compare(*models, pairs=outer, store=store, threads=threads)
    show(compared.select(["name", "f1", "auc", "gain", "gain_low", "gain_high"]).to_pylist()[: len(models)])


def lists(store: Path, variants: list[str], threads: int, validation: bool) -> None:
    with writing_job(store, threads) as opened:
        catalog, split = Catalog(opened), judging_split(opened, "year", validation=validation)
        selections = {name: catalog.select(f"recommend_{name}") for name in variants}
        together = {view: columns for selection in selections.values() for view, columns in selection.items()}
        every = column_names(together)
        positions = {name: list(map(every.index, column_names(own))) for name, own in selections.items()}
        authors = split.authors()
        found = lists_on(opened, split, "year", authors, TOP, ListConfig(), together, positions)
    recalls = {name: by_author(found[name], split.truth[authors], TOP)["recall"] for name in variants}
    drawn = np.random.default_rng(0).integers(len(authors), size=(1000, len(authors)))
    rows = []
    for name, recall in recalls.items():
        gain = recall - recalls["plain"]
        low, high = np.quantile(gain[drawn].mean(axis=1), [0.025, 0.975])
        rows.append({"recommend": name, f"Recall@{TOP}": recall.mean(), "gain": gain.mean(), "from": low, "to": high})
    print(f"Lists from {split.snapshot.before:.0f} on, for {len(authors):,} authors")
    show(rows)


if __name__ == "__main__":
    parser = arguments(__doc__, "a bibliography with years, such as vispub's or aan's papers.csv")
    parser.add_argument("--validation", action="store_true", help="judge only lists, on the split before the test's")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "store")
        jobs.ingest(given.data, store=folder, threads=given.threads)
        names = define_variants(folder, Path(scratch, "variants.toml"))
        if not given.validation:
            pairs(folder, names, given.threads)
        lists(folder, names, given.threads, given.validation)
