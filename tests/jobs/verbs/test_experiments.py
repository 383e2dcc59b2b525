import json
import shutil
from base64 import b64decode
from html import escape
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn.metrics import f1_score, roc_auc_score

from citehop import jobs
from citehop.featurestore import Store
from citehop.featurestore.features import FeatureReader
from citehop.models.drift import feature_drift, label_weights
from citehop.schemas.errors import ConfigError, InputError, StaleError

QUICK = {"trees": 20, "learning_rate": 0.25, "min_leaf_rows": 20, "folds": 3}
ODD = "<i>$\\bad$ 漢"
RECIPE = f"""
[sets]
both = ["counts", "baselines", '{ODD}']

[views.'{ODD}']
kind = "sql"
depends = ["counts"]
columns = {{ constant = "0 * aap" }}
"""


@pytest.fixture(scope="module")
def prepared(ingested, tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiments")
    store = shutil.copytree(ingested, folder / "store")
    (folder / "own.toml").write_text(RECIPE, "utf-8")
    jobs.define(folder / "own.toml", store=store)
    jobs.train("both", store=store, **QUICK)
    jobs.train("counts.author_reads", name="weak", store=store, **QUICK)
    return store


@pytest.fixture
def trained(prepared, tmp_path):
    return Store(shutil.copytree(prepared, tmp_path / "trained"))


@pytest.mark.parametrize("relations", [("reads", "cites", "coauthors"), ("reads",)])
def test_baselines_match_their_dense_definitions(scholarly, tmp_path, relations):
    store = Store(tmp_path / "store")
    given = {name: pd.DataFrame(getattr(scholarly, name), columns=["source", "target"]) for name in relations}
    jobs.ingest(**given, test=given["reads"][:300].assign(source=np.arange(300) % 100), store=store)
    found, graph = jobs.export("baselines", store=store), store.graph()
    reads, cites, coauthors = (matrix.toarray() > 0 for matrix in (graph.reads, graph.cites, graph.coauthors))
    links = np.block([[coauthors, reads], [reads.T, cites | cites.T]]).astype(np.float32)
    author, paper = store.ids["author"].encode(found["author"]), store.ids["paper"].encode(found["paper"])
    for column, weights in (("common_neighbours", 1), ("adamic_adar", 1 / np.log(links.sum(0).clip(2)))):
        reached = links[author] * weights
        reached = reached if len(relations) > 1 else reached @ links * weights
        expected = (reached * links[graph.n_authors + paper]).sum(1)
        np.testing.assert_allclose(found[column], expected, rtol=1e-4)
        assert expected.any()
    np.testing.assert_array_equal(found["popularity"], reads.sum(0)[paper])


def test_compare_gives_out_of_fold_figures_intervals_and_agreement(trained, cli):
    rows = pd.DataFrame(json.loads(cli("compare", "--store", trained.path, "--json").stdout)).set_index("name")
    metrics = {name: model.metrics for name, model in trained.manifest.models.items()}
    oof = trained.sql("FROM oof").pivot(index="row", columns="model", values="score")
    both, weak = (oof[name] >= metrics[name]["threshold"] for name in ("both", "weak"))
    assert rows.f1[["both", "weak"]].tolist() == pytest.approx([metrics["both"]["f1"], metrics["weak"]["f1"]])
    assert rows.gain_low["weak"] < rows.gain["weak"] < rows.gain_high["weak"] < 0
    assert rows.agrees_with_both["weak"] == pytest.approx((both == weak).mean())
    held_out = trained.features("baselines", "holdout")
    assert rows.auc["popularity"] == pytest.approx(roc_auc_score(held_out.label, held_out.popularity))
    assert rows.kind.value_counts().to_dict() == {"model": 2, "baseline": 3, "source": 3}
    assert rows.auc[f"{ODD}.constant"] == 0.5


def test_compare_without_labels_gives_agreement_of_the_default_decisions(trained):
    both, weak = (jobs.score(name, store=trained).table.to_pandas().query("not known") for name in ("both", "weak"))
    rows = jobs.compare("both", "weak", pairs="test", store=trained).to_pandas()
    assert rows.positives.tolist() == [both.predicted.sum(), weak.predicted.sum()]
    assert rows.agrees_with_weak.tolist() == pytest.approx([(both.predicted == weak.predicted).mean(), 1])


def test_ablation_equals_training_each_variant_and_is_done_once(trained):
    rows = jobs.ablate("both", store=trained).to_pandas().set_index("variant")
    manifest = (trained.path / "manifest.json").read_bytes()
    pd.testing.assert_frame_equal(jobs.ablate("both", store=trained).to_pandas().set_index("variant"), rows)
    assert (trained.path / "manifest.json").read_bytes() == manifest
    assert rows.f1["all"] == pytest.approx(trained.manifest.models["both"].metrics["f1"])
    assert rows.f1["only counts"] == pytest.approx(jobs.train("counts", store=trained, **QUICK)["f1"])
    assert rows.gain[f"without {ODD}"] == 0
    assert rows.gain_high[f"only {ODD}"] < -0.1
    assert {"popularity", "common neighbours", "Adamic–Adar"} < set(rows.index)


def test_ablation_adds_and_drops_columns_over_seeds(trained, cli):
    words = ("ablate", "weak", "--add", "counts.apap,counts.app", "--repeats", 2, "--store", trained.path, "--json")
    whole, more = json.loads(cli(*words).stdout)[:2]
    assert (whole["features"], more["features"]) == (1, 3)
    assert more["gain_low"] > 0
    assert whole["f1_sd"] > 0
    for options in ({"drop": "highorder"}, {"drop": "counts"}, {"add": "counts.author_reads"}, {"repeats": 0}):
        with pytest.raises(ConfigError):
            jobs.ablate("weak", store=trained, **options)


def test_explain_adds_up_to_the_stored_score_and_shows_real_paths(trained, cli, monkeypatch):
    table = jobs.score("both", store=trained).table.to_pandas().query("not known")
    top = table.loc[table.score.idxmax()]
    found = jobs.explain(top.author, str(top.paper), model="both", paths=50, store=trained)
    views = {row["view"]: row["contribution"] for row in found["views"]}
    assert found["score"] == pytest.approx(top.score)
    assert expit(found["base"] + sum(views.values())) == pytest.approx(top.score, abs=0.01)
    assert views[ODD] == 0
    with monkeypatch.context() as patched:
        patched.setattr(FeatureReader, "of_pair", lambda *_: None)  # as for a pair that no set holds
        assert jobs.explain(top.author, str(top.paper), model="both", paths=50, store=trained) == found
    citing = trained.sql(
        "SELECT citing FROM reads JOIN cites ON paper = citing WHERE author = ? AND cited = ?",
        [int(top.author), int(top.paper)],
    ).citing
    assert len(citing)
    assert {
        path["path"]
        for path in jobs.explain(top.author, top.paper, model="both", paths=10**6, store=trained)["paths"]
        if path["kind"] == "R C"
    } == {f"read paper {paper}, which cites it" for paper in citing}
    assert "contribution" in cli("explain", top.author, top.paper, "--model", "both", "--store", trained.path).stdout
    assert "nobody" in cli("explain", "nobody", 1, "--model", "both", "--store", trained.path, status=2).stderr


@pytest.fixture(scope="module")
def answered(prepared, scholarly, tmp_path_factory):
    """A scored store with its two output files, and the truth."""
    folder = tmp_path_factory.mktemp("answered")
    store = shutil.copytree(prepared, folder / "store")
    table = jobs.score("both", store=store, out=folder / "out.csv", scores=folder / "scores.csv").table.to_pandas()
    return folder, table.assign(label=scholarly.split(3000)[2].astype(int))


@pytest.mark.parametrize("predictions", ["out.csv", "scores.csv"])
@pytest.mark.parametrize(
    ("columns", "shuffled", "form"),
    [
        ({"label": "label"}, False, {"header": False}),
        ({"label": "Label"}, False, {}),
        ({"row": "Index", "label": "Predicted"}, True, {"sep": ";"}),
        ({"label": "Truth", "paper": "Paper ID", "author": "AUTHOR"}, True, {"lineterminator": "\r\n"}),
        ({"author": "a", "paper": "p", "label": "y"}, True, {"header": False, "sep": " "}),
    ],
)
def test_evaluate_matches_labels_however_they_are_saved(answered, tmp_path, predictions, columns, shuffled, form):
    folder, rows = answered
    saved = (rows.sample(frac=1, random_state=0) if shuffled else rows)[list(columns)].rename(columns=columns)
    saved.to_csv(tmp_path / "labels.csv", index=False, **form)
    found = jobs.evaluate(folder / predictions, tmp_path / "labels.csv", store=folder / "store")
    assert found["f1"] == pytest.approx(f1_score(rows.label, rows.predicted))
    assert found["f1_low"] < found["f1"] < found["f1_high"]
    unknown = rows[~rows.known]
    if "author" in columns:
        assert found["unknown"]["f1"] == pytest.approx(f1_score(unknown.label, unknown.predicted))
    if predictions == "scores.csv":
        assert found["unknown"]["auc"] == pytest.approx(roc_auc_score(unknown.label, unknown.score))


@pytest.mark.parametrize(
    ("predictions", "text", "message"),
    [
        ("out.csv", "1\n0\n", "cannot be matched by position"),
        ("out.csv", "author,paper,label\n1,2,1\n", "only row numbers"),
        ("out.csv", "Index,label\n3000,1\n", "no prediction .* index 3000"),
        ("out.csv", "Index,label\n0,1\nx,1\n", "line 3"),
        ("scores.csv", "author,paper,label\nwho,2,1\n", r"no prediction .*\(who, 2\)"),
        ("scores.csv", "author,paper,label\n1,2,maybe\n", "line 2"),
        ("scores.csv", "who,what,label\n1,2,1\n", "cannot tell"),
        ("scores.csv", "", "no rows"),
    ],
)
def test_evaluate_refuses_labels_that_do_not_fit(answered, tmp_path, predictions, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        jobs.evaluate(answered[0] / predictions, tmp_path / "labels.csv", store=tmp_path / "none")


def test_evaluate_does_not_choose_among_predictions_of_one_pair(tmp_path):
    labels = pd.DataFrame({"author": [1, 1, 2], "paper": 7, "time": [1, 2, 1], "label": [0, 1, 1]})
    made = labels.rename(columns={"label": "predicted"})
    assert jobs.evaluate(made, labels, store=tmp_path).f1 == 1
    assert jobs.evaluate(made, labels[2:], store=tmp_path).f1 == 1
    with pytest.raises(InputError, match=r"predictions that differ for \(1, 7\)"):
        jobs.evaluate(made, labels[::-1], store=tmp_path)


def test_feature_drift_is_the_ks_distance_at_the_scored_share():
    rng = np.random.default_rng(0)
    labels = np.arange(4000) % 2
    trained = np.column_stack([rng.poisson(1 + 5 * labels), rng.normal(size=4000)])
    scored = np.column_stack([rng.poisson(1 + 5 * (rng.random(3000) < 0.1)), rng.normal(1, size=3000)])
    expected = [ks_2samp(before, now).statistic for before, now in zip(trained.T, scored.T, strict=True)]
    assert feature_drift(trained, label_weights(labels, 0.5), scored) == pytest.approx(expected)
    assert feature_drift(trained, label_weights(labels, 0.1), scored)[0] < 0.04 < expected[0]


def test_the_report_is_self_contained_and_keeps_text_as_text(trained, tmp_path, cli):
    name = "<script>alert(1)</script>"
    found = jobs.train("both", name=name, store=trained, **QUICK)
    cli("report", name, "--out", tmp_path / "page.html", "--store", trained.path)
    text, tags = (tmp_path / "page.html").read_text("utf-8"), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(text)
    assert not {"script", "i", "link", "a"} & {tag for tag, _ in tags}
    images = [attributes["src"].removeprefix("data:image/svg+xml;base64,") for tag, attributes in tags if tag == "img"]
    drawn = [words for image in images for words in ElementTree.fromstring(b64decode(image, validate=True)).itertext()]
    assert len(images) == 7
    assert ODD in drawn
    assert f"Model {escape(name)}" in text
    assert f"<b>{found['f1']:.4f}</b>F1" in text
    assert f"{jobs.score(name, store=trained).summary['estimated_share']:.1%} are positive" in text


def test_the_report_needs_no_model_and_refuses_a_stale_one(store, trained, tmp_path):
    assert f"<b>{store.graph().reads.nnz:,}</b>reads" in jobs.report(store=store, out=tmp_path / "a.html").read_text()
    jobs.ingest(cites=pd.DataFrame({"citing": [1], "cited": [1100]}), store=trained)
    with pytest.raises(StaleError, match="Train it again"):
        jobs.report("both", store=trained, out=tmp_path / "b.html")
