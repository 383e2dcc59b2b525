"""What the content views add to counts + highorder, out of fold: overall, and on papers with no reader."""

from pathlib import Path
from tempfile import TemporaryDirectory

from measure import arguments, show

from citehop import jobs
from citehop.featurestore import Store
from citehop.models.metrics import classification_metrics

SETS = """[sets]
without = ["counts", "highorder"]
with_content = ["without", "content", "content_rich"]
"""


def main() -> None:
    parser = arguments(__doc__, "a data set with content, such as citeulike-t")
    parser.add_argument("--trees", type=int, default=400)
    given = parser.parse_args()
    rows = []
    with TemporaryDirectory() as folder:
        store, recipe = Store(Path(folder, "store")), Path(folder, "sets.toml")
        recipe.write_text(SETS)
        jobs.ingest(given.data, store=store)
        jobs.define(recipe, store=store)
        for features in ("without", "with_content"):
            jobs.train(features, trees=given.trees, learning_rate=0.04, holdouts=1, store=store, threads=given.threads)
            scored = store.files.read_table(store.manifest.models[features].files["oof"]).to_pandas()
            unread = store.features("counts", "holdout")["paper_readers"] == 0
            for papers, some in (("all", scored), ("no reader", scored[unread])):
                figures = classification_metrics(some["label"].to_numpy(), some["score"].to_numpy())
                sizes = {"rows": len(some), "positives": some["label"].sum()}
                rows.append({"papers": papers, "set": features, **sizes, "F1": figures["f1"], "AUC": figures["auc"]})
    show(sorted(rows, key=lambda row: row["papers"]))


if __name__ == "__main__":
    main()
