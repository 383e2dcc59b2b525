"""CPU time and peak memory from CSV edge lists to a reading list, on generated graphs of up to 100 million edges."""

import shutil
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pa_csv
from measure import arguments, citehop, gigabytes_in, show
from serving import Client, free_port, memory, serving
from shapes import geo_like

_PAIRS_TO_AN_AUTHOR, _ASKED_AUTHORS = 300, 1 / 20
_PIECE_ROWS = 1 << 20
_PREFIXES = {"author": "A", "coauthor": "A", "paper": "W", "citing": "W", "cited": "W"}


def as_text(column, numbers):
    """Ids such as W2000000017."""
    digits = pc.add(pa.array(numbers, pa.int64()), 2_000_000_000).cast(pa.string())
    return pc.binary_join_element_wise(_PREFIXES[column], digits, "")


def write_edge_lists(folder, times, text_ids):
    """Each in random order. `test.csv` has random papers for some of the authors."""
    graph, rng = geo_like(times)[0], np.random.default_rng(0)
    authors = rng.choice(graph.n_authors, int(graph.n_authors * _ASKED_AUTHORS), replace=False)
    asked = authors.repeat(_PAIRS_TO_AN_AUTHOR)
    lists = {
        "reads": (graph.reads, ["author", "paper"]),
        "cites": (graph.cites, ["citing", "cited"]),
        "coauthors": (graph.coauthors, ["author", "coauthor"]),
        "test": (np.c_[asked, rng.integers(graph.n_papers, size=len(asked))], ["author", "paper"]),
    }
    folder.mkdir(parents=True, exist_ok=True)
    options = pa_csv.WriteOptions(include_header=False, quoting_style="none")
    for name, (edges, columns) in lists.items():
        order = rng.permutation(len(edges))
        with (folder / f"{name}.csv").open("wb") as file:
            file.write(f"{','.join(columns)}\n".encode())
            for start in range(0, len(edges), _PIECE_ROWS):
                ends = list(edges[order[start : start + _PIECE_ROWS]].T)
                cells = list(map(as_text, columns, ends)) if text_ids else ends
                pa_csv.write_csv(pa.table(cells, columns), file, options)


def measure(work, times, text_ids, threads):
    data, store = work / f"{'text' if text_ids else 'numbers'}-{times:g}", work / "store"
    if not (data / "test.csv").exists():
        write_edge_lists(data, times, text_ids)
    files = [word for name in ("reads", "cites", "coauthors", "test") for word in (f"--{name}", data / f"{name}.csv")]
    author = as_text("author", [17])[0].as_py() if text_ids else 17
    steps = {
        "ingest": ("ingest", *files),
        "materialize highorder": ("materialize", "highorder"),
        "first recommend": ("recommend", author),
        "later recommend": ("recommend", author),
    }
    shutil.rmtree(store, ignore_errors=True)
    for name, words in steps.items():
        done = citehop(*words, "--store", store, "--threads", threads)
        figures = {"CPU seconds": done.cpu_seconds, "peak GiB": done.peak_gib, "store GB": gigabytes_in(store)}
        yield {"size": f"{times:g}×", "command": name, **figures}
    port = free_port()
    with serving(store, port, threads) as server:
        client = Client(port)
        milliseconds = median(client.milliseconds(f"/recommend?author={author}") for _ in range(50))
        yield {"size": f"{times:g}×", "command": "serve", "ms a list": milliseconds, **memory(server)}


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--sizes", type=float, nargs="*", default=[10, 128], help="in times geo's authors and papers")
    parser.add_argument("--text-ids", action="store_true")
    parser.add_argument("--work", type=Path, help="a folder that keeps the generated graphs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for times in given.sizes:
            show(list(measure(given.work or Path(scratch), times, given.text_ids, given.threads)))
