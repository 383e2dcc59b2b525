"""Steady load on `citehop serve` through an ingest, a training, a `gc` and a killed worker. Failures and memory."""

import json
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import psutil
from measure import arguments, show
from serving import CITEHOP, Client, free_port, memory, serving, trained_store

from citehop.featurestore import Store

CLIENTS = 4


def load(port, ids, seconds, rate, seed):
    """A row for each request. One in five asks for features, and the others for a list."""
    client, rng, rows, started = Client(port), np.random.default_rng(seed), [], time.monotonic()
    for number in range(int(seconds * rate)):
        time.sleep(max(started + number / rate - time.monotonic(), 0))
        if time.monotonic() > started + seconds:
            break
        query = {"author": rng.choice(ids["author"])}
        if wants_features := number % 5 == 4:
            query |= {"paper": rng.choice(ids["paper"], 100), "set": ["counts", "highorder"]}
        row = {"second": time.monotonic() - started, "version": None, "failure": None}
        try:
            answer = client.ask(f"{'/features' if wants_features else '/recommend'}?{urlencode(query, True)}")
            row["version"] = json.loads(answer)["version"]
        except ConnectionError as error:
            row["failure"] = str(error)
        rows.append(row)
    return rows


def main():
    parser = arguments(__doc__, "what `citehop ingest` reads, or a store, which is copied")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--rate", type=float, default=20, help="requests a second")
    given, port = parser.parse_args(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        store = shutil.copytree(trained_store(given.data, folder), Path(folder, "copy"))
        ids = {side: np.array(own.ids[1:].to_pylist()) for side, own in Store(store).ids.items()}
        new_reads, rng = Path(folder, "new-reads.csv"), np.random.default_rng(0)
        pd.DataFrame({side: rng.choice(own, 500) for side, own in ids.items()}).to_csv(new_reads, index=False)

        def citehop(*words):
            subprocess.run([CITEHOP, *map(str, words), "--store", store, "-q"], check=True, stdout=subprocess.DEVNULL)

        with serving(store, port, given.threads) as server, ThreadPoolExecutor(CLIENTS + 1) as pool:
            events = {  # by the share of the time at which each starts
                0.15: ("ingest", lambda: citehop("ingest", new_reads)),
                0.3: ("training", lambda: citehop("recommend", ids["author"][0], "--retrain", "--lists", 1000)),
                0.6: ("gc", lambda: citehop("gc", "--keep", 0)),
                0.75: ("kill", lambda: server.children()[-1].kill()),
            }
            started, samples = time.monotonic(), []

            def disturb():
                for share, (name, act) in events.items():
                    time.sleep(max(started + share * given.seconds - time.monotonic(), 0))
                    print(f"{name} at {time.monotonic() - started:.1f} s", flush=True)
                    act()

            clients = [pool.submit(load, port, ids, given.seconds, given.rate / CLIENTS, n) for n in range(CLIENTS)]
            disturbed = pool.submit(disturb)
            while (second := time.monotonic() - started) < given.seconds:
                with suppress(psutil.NoSuchProcess, OSError):  # a worker has just ended
                    samples.append({"tenth": 1 + int(10 * second / given.seconds), **memory(server)})
                time.sleep(2)
            requests = pd.DataFrame([row for client in clients for row in client.result()])
            disturbed.result()
    in_all = pd.DataFrame(samples).groupby("tenth")["MiB in all"].agg(median_mib="median", peak_mib="max")
    show(in_all.reset_index().to_dict("records"))
    show(requests.groupby("version").second.agg(["min", "max", "count"]).sort_values("min").to_dict("records"))
    failed = requests[requests.failure.notna()]
    print(f"{len(failed)} of {len(requests):,} requests failed.")
    show(failed[["second", "failure"]].to_dict("records"))


if __name__ == "__main__":
    main()
