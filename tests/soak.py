"""Kill jobs at seeded random moments, and check that a rerun ends where an undisturbed run does.

As a script: python tests/soak.py [KILLS]. The tests run a few kills of each step.
"""

import multiprocessing
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from citehop import jobs
from citehop.data.scholarly import generate
from citehop.featurestore import Store, pairsets

STEPS = ("ingest", "materialize", "train", "score", "rank")


def write_inputs(folder):
    generate(120, 1200, seed=2).write_course_layout(folder / "course", 3000)
    rng = np.random.default_rng(0)
    source = rng.integers(30, size=1500)
    events = pd.DataFrame(
        {"src": source, "dst": 100 + (source + rng.geometric(0.3, 1500)) % 60, "time": np.arange(1500)}
    )
    events[:1400].to_csv(folder / "events.csv", index=False)
    candidates = rng.permuted(np.tile(np.arange(100, 160), (100, 1)), axis=1)[:, :20]
    queries = pd.DataFrame(candidates, events.index[1400:], [f"c{number}" for number in range(1, 21)])
    events[1400:][["src", "time"]].join(queries).to_csv(folder / "queries.csv", index=False)


def do(step, inputs, folder, started=None):
    pairsets.BLOCK_AUTHORS = 8  # many parts, so that kills fall between them
    store, out = folder / "store", folder / "out.csv"
    work = {
        "ingest": lambda: jobs.ingest(inputs / "course", store=store),
        "materialize": lambda: jobs.materialize("counts", store=store),
        "train": lambda: jobs.train("counts", trees=20, store=store),
        "score": lambda: jobs.score("counts", scores=out, store=store),
        "rank": lambda: jobs.rank(inputs / "events.csv", queries=inputs / "queries.csv", out=out, store=store, **RANK),
    }[step]
    getattr(jobs, step)
    if started is not None:
        started.set()
    work()


RANK = {}


def outcome(folder):
    """Stored files are named after their bytes, so equal names mean equal values. Runs record their timings."""
    files = {
        file
        for file, owner in Store(folder / "store").manifest.files().items()
        if owner not in ("table runs", "table answers")
    }
    return files, (folder / "out.csv").read_bytes() if (folder / "out.csv").exists() else None


class Soak:
    def __init__(self, folder):
        self.folder = folder
        write_inputs(folder)
        self.processes = multiprocessing.get_context("forkserver")
        self.processes.set_forkserver_preload(["lightgbm", "sklearn.metrics", "citehop.jobs.verbs.run", "soak"])
        self.undisturbed = {}

    def start(self, step, folder):
        started = self.processes.Event()
        process = self.processes.Process(target=do, args=(step, self.folder, folder, started))
        process.start()
        assert started.wait(120)
        return process

    def finish(self, step, folder):
        """The seconds that the step takes."""
        process = self.start(step, folder)
        began = time.perf_counter()
        process.join()
        assert process.exitcode == 0
        return time.perf_counter() - began

    def before(self, step, name):
        """A folder in the state that the step begins from."""
        folder = self.folder / name
        shutil.rmtree(folder, ignore_errors=True)
        if step in ("ingest", "rank"):
            folder.mkdir()
            return folder
        earlier = STEPS[STEPS.index(step) - 1]
        self.reference(earlier)
        return Path(shutil.copytree(self.folder / earlier, folder))

    def reference(self, step):
        if step not in self.undisturbed:
            # The first time may include compiling.
            seconds = min(self.finish(step, self.before(step, step)) for _ in range(2))
            self.undisturbed[step] = seconds, outcome(self.folder / step)
        return self.undisturbed[step]

    def kill_and_rerun(self, step, seed):
        """Whether the kill came before the step's end."""
        seconds, expected = self.reference(step)
        folder = self.before(step, "killed")
        process = self.start(step, folder)
        process.join(np.random.default_rng([seed, STEPS.index(step)]).random() * seconds)
        process.kill()
        process.join()
        if (folder / "out.csv").exists():
            assert (folder / "out.csv").read_bytes() == expected[1]
        finished = {path: path.stat().st_mtime_ns for path in folder.rglob("part-*")}
        self.finish(step, folder)
        assert outcome(folder) == expected
        assert finished == {path: path.stat().st_mtime_ns for path in finished}, "a finished part was made again"
        assert not len(jobs.verify(store=folder / "store"))
        return process.exitcode != 0


if __name__ == "__main__":
    kills = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    with tempfile.TemporaryDirectory() as scratch:
        soak = Soak(Path(scratch))
        interrupted = sum(
            soak.kill_and_rerun(STEPS[seed % len(STEPS)], seed) for seed in tqdm(range(kills), mininterval=5)
        )
    print(f"{kills} reruns equal the undisturbed run; {interrupted} followed a kill in mid-job.")
