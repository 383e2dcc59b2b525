"""Time and memory of `citehop ingest`, as a whole process, on public data and on generated exports."""

import gzip
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from measure import arguments, citehop, show

URL = "https://openalex.org/"
PART_WORKS = 25_000


def write_snapshot(folder: Path, works: int) -> None:
    """OpenAlex parts: 4 authors, 20 references (half outside the snapshot) and 120 words a work."""
    rng = np.random.default_rng(0)
    words = np.array([f"term{number}" for number in range(30_000)], object)
    folder.mkdir()
    for start in range(0, works, PART_WORKS):
        with gzip.open(folder / f"part_{start:09}.gz", "wt", compresslevel=1) as part:
            for number in range(start, min(start + PART_WORKS, works)):
                text = words[(len(words) * rng.random(120) ** 3).astype(int)]
                record = {
                    "id": f"{URL}W{number}",
                    "doi": f"https://doi.org/10.1000/{number}",
                    "title": " ".join(text[:8]),
                    "publication_year": 1990 + 30 * number // works,
                    "authorships": [
                        {"author": {"id": f"{URL}A{author}", "display_name": f"Author {author}"}}
                        for author in rng.integers(works // 2, size=4).tolist()
                    ],
                    "referenced_works": [f"{URL}W{cited}" for cited in rng.integers(2 * works, size=20).tolist()],
                    "abstract_inverted_index": {word: [position] for position, word in enumerate(text)},
                }
                part.write(json.dumps(record) + "\n")


def main() -> None:
    parser = arguments(__doc__, "the folder that holds vispub, citeulike-t and geo")
    parser.add_argument("--works", type=int, default=100_000, help="in the generated OpenAlex snapshot")
    parser.add_argument("--only", default="", help="time only the inputs whose name holds this")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_snapshot(folder / "works", given.works)
        np.save(folder / "vectors.npy", np.random.default_rng(0).random((79_937, 512), np.float32))
        cases = {
            "vispub": [given.data / "vispub" / "papers.csv"],
            "citeulike-t": [given.data / "citeulike-t"],
            "geo": [given.data / "geo"],
            "geo with 512-dimensional vectors": [given.data / "geo", "--content", folder / "vectors.npy"],
            f"OpenAlex, {given.works:,} generated works": [folder / "works"],
        }
        rows = []
        for name, inputs in cases.items():
            if given.only not in name:
                continue
            command = ("ingest", *inputs, "--store", folder / "store", "--threads", given.threads, "--quiet")
            first, again = citehop(*command), citehop(*command)
            rows.append({"input": name, "s": first.seconds, "GiB": first.peak_gib, "unchanged, s": again.seconds})
            shutil.rmtree(folder / "store")
    show(rows)


if __name__ == "__main__":
    main()
