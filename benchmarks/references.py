"""Precision, recall and speed of matching references in text, on vispub's and aan's known links.

Each link is written out in a citation style drawn at random. A third of the texts get one or two typos, anywhere in
the title or the first surname. The records of a third of the papers are withheld, so references to them must find each
other and no record.
"""

import html
import random
import string
from collections import Counter
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
from measure import arguments, best_of, show

from citehop.engine.threads import use_threads
from citehop.featurestore.matching import match_citations
from citehop.featurestore.readers.citations import parse_citations, split_citations

COLUMNS = {
    "vispub": {"Paper DOI": "id", "Paper Title": "title", "Year": "year", "Conference": "venue"}
    | {"Deduped author names": "authors", "References": "references"},
    "aan": {},
}
# How a name is written, what parts names, what stands before the last, and the whole reference.
STYLES = {
    "Scopus to 2022": ("{last}, {dotted}", ", ", ", ", "{names}, {title} ({year}) {venue}, {v} ({n}), pp. {p}-{q}"),
    "Scopus 2023": ("{last} {dotted}", ", ", ", ", "{names}, {title}, {venue}, {v}, {n}, pp. {p}-{q}, ({year})"),
    "Scopus 2025": ("{last} {dotted}", "; ", "; ", "{names}, {title}, {venue}, ({year})"),
    "APA": ("{last}, {spaced}", ", ", ", & ", "{names} ({year}). {title}. {venue}, {v}({n}), {p}–{q}."),
    "Harvard": ("{last}, {dotted}", ", ", " and ", "{names} ({year}) ‘{title}’, {venue}, pp. {p}–{q}."),
    "IEEE": ("{spaced} {last}", ", ", " and ", "{names}, “{title},” {venue}, vol. {v}, no. {n}, pp. {p}–{q}, {year}."),
    "Vancouver": ("{last} {bare}", ", ", ", ", "{names}. {title}. {venue}. {year};{v}({n}):{p}-{q}."),
    "ACM": ("{given} {last}", ", ", ", and ", "{names}. {year}. {title}. In Proceedings of {venue}. {p}–{q}."),
    "MLA": ("{last}, {given}", ", ", ", and ", '{names}. "{title}." {venue} {v}.{n} ({year}): {p}-{q}.'),
    "Nature": ("{last}, {spaced}", ", ", " & ", "{names} {title}. {venue} {v}, {p}–{q} ({year})."),
}


def load(folder: Path, name: str) -> pd.DataFrame:
    table = pd.read_csv(folder / name / "papers.csv", dtype=str).rename(columns=COLUMNS[name])
    table = table.dropna(subset=["id", "title", "authors"]).fillna("")
    table["id"] = table["id"].str.lower()
    table["title"] = table["title"].map(lambda title: " ".join(html.unescape(title).split()))
    table["authors"] = table["authors"].map(lambda cell: [name.strip() for name in html.unescape(cell).split(";")])
    return table.drop_duplicates("id").set_index("id")


def misspelt(text: str, rng: random.Random) -> str:
    at, letter = rng.randrange(len(text) or 1), rng.choice(string.ascii_lowercase)
    head, tail = text[:at], text[at:]
    return head + rng.choice([tail[1:], letter + tail, letter + tail[1:], tail[1:2] + tail[:1] + tail[2:]])


def cite(key: str, paper: dict, style: str, rng: random.Random) -> str:
    name_form, joint, last_joint, form = STYLES[style]
    title, people = paper["title"], []
    for name in filter(None, paper["authors"]):
        last, _, given = name.partition(", ") if ", " in name else name.rpartition(" ")[::-1]
        people.append([last, given])
    for _ in range(rng.choice([0, 0, 0, 0, 1, 2])):
        if rng.random() < 0.8:
            title = misspelt(title, rng)
        else:
            people[0][0] = misspelt(people[0][0], rng)
    names = []
    for last, given in people:
        initials = [word[0] for word in given.replace(".", " ").split()]
        dotted = [f"{initial}." for initial in initials]
        forms = {"bare": "".join(initials), "dotted": "".join(dotted), "spaced": " ".join(dotted)}
        names.append(name_form.format(last=last, given=given, **forms).strip(", "))
    if len(names) > 3 and rng.random() < 0.3:
        listed = f"{names[0]} et al."
    else:
        listed = last_joint.join(filter(None, [joint.join(names[:-1]), names[-1]]))
    title = rng.choice([title, title, title.capitalize(), title.title()])
    place = random.Random(key)
    page = place.randrange(1, 1500)
    numbers = {"v": place.randrange(1, 40), "n": place.randrange(1, 7), "p": page, "q": page + 9}
    return form.format(names=listed, title=title, year=paper["year"], venue=paper["venue"], **numbers).replace(
        "..", "."
    )


def pairs(counts: Counter) -> int:
    return sum(count * (count - 1) // 2 for count in counts.values())


def measure(folder: Path, name: str, seed: int) -> dict:
    rng, table = random.Random(seed), load(folder, name)
    papers = table.to_dict("index")
    lists = [[key for key in cell.lower().split(";") if key in papers] for cell in table["references"]]
    written = [[cite(key, papers[key], rng.choice(list(STYLES)), rng) for key in keys] for keys in lists]
    truth = dict(zip(chain(*written), chain(*lists), strict=True))

    # The records get no volumes or pages, so only title, year and surname can find them.
    held = table[[rng.random() < 2 / 3 for _ in range(len(table))]]
    nothing = pa.nulls(len(held), pa.string())
    records = pa.table(
        {
            "paper": list(held.index),
            "title": list(held["title"]),
            "year": pa.array(held["year"].astype(int), pa.int32()),
            "doi": nothing,
            "author": [names[0] for names in held["authors"]],
            "second_author": nothing,
            "volume": nothing,
            "locator": nothing,
        }
    )
    texts = pa.array(list(truth))
    seconds, found = best_of(3, lambda: match_citations(parse_citations(texts), records).to_pylist())
    splitting, parted = best_of(3, lambda: [split_citations("; ".join(texts)) for texts in written])

    known, outcomes = set(held.index), list(zip(truth.values(), found, strict=True))
    right = sum(true == given for true, given in outcomes)
    outside = [(true, given) for true, given in outcomes if true not in known and given not in known]
    joined = pairs(Counter(outside))
    return {
        "data": name,
        "distinct texts": len(texts),
        "to records: precision": right / sum(given in known for given in found),
        "recall": right / sum(true in known for true in truth.values()),
        "to each other: precision": joined / pairs(Counter(given for _, given in outside)),
        "recall of pairs": joined / pairs(Counter(true for true, _ in outside)),
        "parsed and matched / s": round(len(texts) / seconds),
        "split right": sum(len(set(a) & set(b)) for a, b in zip(written, parted, strict=True))
        / sum(len(set(texts)) for texts in written),
        "split / s": round(sum(map(len, written)) / splitting),
    }


def main() -> None:
    parser = arguments(__doc__, "the folder that holds vispub and aan")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with use_threads(given.threads):
        show([measure(given.data, name, given.seed) for name in COLUMNS])


if __name__ == "__main__":
    main()
