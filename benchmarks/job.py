"""The whole job beside citehop 0.1.0, which is taken from git; the job with wide content; training on a busy machine.

Each time is that of a whole process on an empty store. The first of the repeats also compiles the kernels.
"""

import json
import pickle
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from measure import arguments, run_process, show
from scipy.sparse import csr_array

RELEASE = "84d4303"
PARTS = ("release", "content", "busy")
# The first argument is a folder in which to look for the package first.
LAUNCH = "import sys; sys.path.insert(0, sys.argv.pop(1)); from citehop.jobs.cli import launch; launch()"


def released(folder):
    """A folder that holds the release as the package `citehop`."""
    package = folder / "release" / "citehop"
    if not package.exists():
        archive = folder / "release.zip"
        subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=Path(__file__).parent.parent, check=True)
        shutil.unpack_archive(archive, package)
        (package / "__init__.py").touch()  # or else the installed package would be preferred
    return package.parent


def with_content(data, folder, dimensions=512):
    """A copy of the course's folder with a `feature.pkl`, whose vectors are alike for papers that cite each other."""
    copy = folder / "with_content"
    if not (copy / "feature.pkl").exists():
        import torch

        copy.mkdir(exist_ok=True)
        for file in data.glob("*.txt"):
            shutil.copyfile(file, copy / file.name)
        cites, reads = (np.loadtxt(data / f"{name}_ann.txt", int) for name in ("paper_file", "bipartite_train"))
        papers, rng = max(cites.max(), reads[:, 1].max()) + 1, np.random.default_rng(0)
        links = csr_array((np.ones(2 * len(cites), np.float32), np.r_[cites, cites[:, ::-1]].T), (papers, papers))
        topics = rng.standard_normal((papers, dimensions), np.float32)
        for _ in range(4):
            topics += links @ topics
            topics /= topics.std(axis=1, keepdims=True)
        # As in real embeddings, directions differ in strength, and all vectors have much in common.
        vectors = (topics + rng.standard_normal(topics.shape, np.float32)) * np.arange(1, dimensions + 1) ** -0.5 + 0.15
        turn = np.linalg.qr(rng.standard_normal((dimensions, dimensions)))[0]
        (copy / "feature.pkl").write_bytes(pickle.dumps(torch.from_numpy((vectors @ turn).astype(np.float32))))
    return copy


@contextmanager
def one_core_busy():
    with subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"]) as other:
        try:
            yield
        finally:
            other.kill()


def main():
    parser = arguments(__doc__, "the course's folder")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--lists", type=Path, help="for `busy`, data to train a recommender on; by default the same")
    parser.add_argument("--events", type=Path, help="for `busy`, events to train a ranker on")
    parser.add_argument("--repeats", type=int, default=2, help="of which the quickest counts")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the release and the content between runs")
    given = parser.parse_args()

    def quickest(*words, code="", ingest=None):
        runs = []
        for _ in range(given.repeats):
            with tempfile.TemporaryDirectory() as folder:
                command = [sys.executable, "-c", LAUNCH, code or folder]
                common = ["--store", Path(folder, "store"), "--threads", given.threads, "--quiet"]
                if ingest:
                    run_process(*command, "ingest", ingest, *common)
                runs.append(run_process(*command, *words, *common))
        return min(runs, key=lambda run: run.seconds)

    with tempfile.TemporaryDirectory() as scratch:
        kept, out = (given.keep or Path(scratch)).resolve(), Path(scratch, "out.csv")
        kept.mkdir(exist_ok=True)
        jobs = {"this version": (given.data, "")} if {"release", "content"} & set(given.parts) else {}
        if "release" in given.parts:
            jobs["0.1.0"] = (given.data, released(kept))
        if "content" in given.parts:
            jobs["this version, with content"] = (with_content(given.data, kept), "")
        rows = []
        for name, (data, code) in jobs.items():
            run = quickest("run", data, "--out", out, "--json", code=code)
            rows.append({"run": name, "seconds": run.seconds, "CPU s": run.cpu_seconds, "peak GiB": run.peak_gib})
            rows[-1]["out-of-fold F1"] = json.loads(run.stdout)["train"]["f1"]
            rows[-1]["times the first"] = run.seconds / rows[0]["seconds"]
        show(rows)

        if "busy" in given.parts:
            trainings = {
                "stacker": lambda: quickest("train", ingest=given.data),
                "recommender": lambda: quickest("recommend", "--all", "--out", out, ingest=given.lists or given.data),
            }
            if given.events:
                trainings["ranker"] = lambda: quickest("rank", given.events)
            rows = []
            for model, train in trainings.items():
                idle = train().seconds
                with one_core_busy():
                    busy = train().seconds
                rows.append({"model": model, "idle s": idle, "one core busy s": busy, "ratio": busy / idle})
            show(rows)


if __name__ == "__main__":
    main()
