"""How fast `citehop serve` answers, with the client on the same machine, and Feast's feature server beside it."""

import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pandas as pd
from measure import arguments, show
from serving import Client, free_port, memory, running, serving, trained_store

from citehop.featurestore import Store

SETS = ["counts", "highorder"]


def spread(name, times):
    return {"request": name, "count": len(times), "median ms": np.median(times), "99% ms": np.quantile(times, 0.99)}


def lists_a_second(port, paths, connections):
    def ask_all(own):
        client = Client(port)
        for path in own:
            client.ask(path)

    started = time.perf_counter()
    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(ask_all, [paths[first::connections] for first in range(connections)]))
    return len(paths) / (time.perf_counter() - started)


def beside_feast(own_port, bodies, given, folder):
    """Feast gets the values that citehop computes. The two servers are then asked for them in turn."""
    answers = [json.loads(Client(own_port).ask("/features", body))["rows"] for body in bodies]
    values = pd.DataFrame(
        [{"author": r["author"], "paper": r["paper"], **r["features"]} for own in answers for r in own]
    )
    values.to_parquet(folder / "values.parquet")
    port, redis_port = free_port(), free_port()
    quiet = {"cwd": folder, "env": os.environ | {"FEAST_USAGE": "False"}, "stdout": subprocess.DEVNULL}
    with ExitStack() as stack:
        if given.redis:
            stack.enter_context(
                running([given.redis, "--bind", "127.0.0.1", "--port", redis_port, "--save", ""], **quiet)
            )
        setup = [given.feast / "bin/python", Path(__file__).with_name("peer_feast.py").resolve()]
        subprocess.run([*setup, *[str(redis_port)] * bool(given.redis)], check=True, **quiet)
        serve = [given.feast / "bin/feast", "serve", "--host", "127.0.0.1", "--port", port, "--workers", given.threads]
        stack.enter_context(running([*serve, "--no-access-log", "--gc-freeze", "--max-requests", 0], port, **quiet))
        feast, rows = Client(port), []
        for service in ("plain", "precomputed"):
            lookups = [
                {"feature_service": service, "entities": {"author": [own["author"]] * 100, "paper": own["paper"]}}
                for own in bodies
            ]
            for lookup, own in zip(lookups, answers, strict=True):  # which also warms it up
                check_equal(json.loads(feast.ask("/get-online-features", lookup)), own)
            client, ours, theirs = Client(own_port), [], []
            for body, lookup in zip(bodies, lookups, strict=True):
                ours.append(client.milliseconds("/features", body))
                theirs.append(feast.milliseconds("/get-online-features", lookup))
            peer = f"Feast on {'Redis' if given.redis else 'SQLite'}, {service}"
            rows += [spread("features of 100 pairs, in turn with the next row", ours), spread(peer, theirs)]
    return rows


def check_equal(looked_up, computed):
    columns = dict(zip(looked_up["metadata"]["feature_names"], looked_up["results"], strict=True))
    for name in computed[0]["features"]:
        np.testing.assert_allclose(columns[name]["values"], [row["features"][name] for row in computed], rtol=1e-6)


def main():
    parser = arguments(__doc__, "what `citehop ingest` reads, or a store")
    parser.add_argument("--requests", type=int, default=1000, help="lists that are asked for one after another")
    parser.add_argument("--feast", type=Path, help="a virtual environment that has feast[redis]")
    parser.add_argument("--redis", help="the program redis-server, for Feast to use in place of SQLite")
    given, port, rng = parser.parse_args(), free_port(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        store = trained_store(given.data, folder)
        authors, papers = (rng.permutation(Store(store).ids[side].ids[1:].to_pylist()) for side in ("author", "paper"))
        # No author's list is asked for twice, unless the data has too few authors.
        paths = [f"/recommend?{urlencode({'author': author})}" for author in np.resize(authors, 4 * given.requests)]
        bodies = [
            {"author": author, "paper": rng.choice(papers, 100, replace=False).tolist(), "set": SETS}
            for author in authors[:50].tolist()
        ]
        started = time.perf_counter()
        with serving(store, port, given.threads) as server:
            figures, client = {"seconds to start": time.perf_counter() - started}, Client(port)
            rows = [spread("a top-10 list", [client.milliseconds(path) for path in paths[: given.requests]])]
            for path in ("/score", "/explain"):
                queries = [
                    {"author": own["author"], "paper": own["paper"][: 100 if path == "/score" else 1]} for own in bodies
                ]
                rows.append(spread(path, [client.milliseconds(f"{path}?{urlencode(own, True)}") for own in queries]))
            rows.append(spread("features of 100 pairs", [client.milliseconds("/features", body) for body in bodies]))
            figures["lists a second, 8 connections"] = lists_a_second(port, paths[given.requests :], 8)
            show([figures | memory(server)])
            if given.feast:
                rows += beside_feast(port, bodies, given, Path(folder))
            show(rows)


if __name__ == "__main__":
    main()
