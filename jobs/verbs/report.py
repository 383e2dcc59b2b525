from pathlib import Path

from citehop.featurestore.files import replacing
from citehop.featurestore.outputs import FilePath, check_output
from citehop.jobs.judging.kinds import default_model
from citehop.jobs.reporting.findings import dataset_findings, model_findings
from citehop.jobs.reporting.page import render
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.verbs._settings import Device
from citehop.jobs.verbs.ablate import ablate
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.keywords import public


@public()
def report(
    model: str | None = None,
    *,
    out: FilePath = "report.html",
    pairs: str | None = None,
    ablation: bool = True,
    store: StoreLike = DEFAULT_STORE,
    device: Device = "cpu",
    threads: int | None = None,
) -> Path:
    """Write one self-contained HTML page on the dataset and a model, and return its path.

    The model is of any kind; by default `default`, or else the newest. A stacker's drift is measured on `pairs`, or
    on `test`. A recommender or ranker is judged as by `compare`.

    The page has the dataset's sizes, the baselines, the ablation and the importance of each view. For a stacker it adds
    PR, ROC and calibration curves, errors by kind of pair, and drift. For the others it adds recall by the length of
    the list, and the first metric by kind of author or query. Whatever is missing is computed.

    Args:
        model: A model, as NAME or NAME@N.

    >>> citehop.report(out="report.html", ablation=False).name
    'report.html'
    """
    path = check_output(out, (".html", ".htm"))
    guard_outputs(store, path)
    with writing_job(store, threads) as opened:
        manifest = opened.manifest
        model = model or default_model(manifest)
        if pairs is not None:
            manifest.pair_set(pairs)
        dataset = dataset_findings(opened)
        findings = None if model is None else model_findings(opened, model, pairs, device)
        variants = ablate(model, store=opened, device=device).to_pylist() if model and ablation else []
    with replacing(path) as temporary:
        temporary.write_text(render(dataset, findings, variants), "utf-8")
    return path
