"""Joining the references that describe one work. Only neighbours in sorted order are compared, never all pairs."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from citehop.engine.threads import map_in_threads
from citehop.featurestore.matching.likeness import (
    NONE,
    TELLING_TITLE,
    UNDATED,
    agreement,
    as_mask,
    column_of,
    count_typos,
    is_misspelt,
)
from citehop.featurestore.matching.phrases import Phrases
from citehop.featurestore.matching.untitled import records_by_byline, untitled_keys


def join_works(citations: pa.Table, records: pa.Table) -> pa.Array:
    """The paper of each reference that holds no record's title."""
    records = records.filter(pc.is_in(records["surname"], column_of(citations, "surname")))
    # References often leave out a subtitle.
    main_titles = pc.replace_substring_regex(column_of(records, "title"), r"(?:: | - ).*", "")
    subtitled = np.flatnonzero(as_mask(pc.not_equal(main_titles, column_of(records, "title"))))
    shortened = records.drop_columns("title").append_column("title", main_titles).take(subtitled)
    # A journal's name in place of a title would join all that namesakes published there.
    titles = pc.if_else(citations["volume"].is_valid(), None, citations["title"])
    titled = citations.drop_columns("title").append_column("title", titles)
    works = pa.concat_tables(
        table.select(["surname", "year", "title", "locator"]) for table in (titled, records, shortened)
    )
    works = works.append_column("letters", Phrases.of(column_of(works, "title")).texts())
    works = works.append_column("row", pa.array(np.arange(len(works)))).drop_columns("title").combine_chunks()

    # The nodes are these rows and then the DOIs. A work is a connected component.
    rows = len(works)
    dois = pc.dictionary_encode(column_of(citations, "doi")).indices.fill_null(NONE).to_numpy()
    has_doi = np.flatnonzero(dois != NONE)
    links = [
        (has_doi, rows + dois[has_doi]),
        (len(citations) + subtitled, np.arange(rows - len(subtitled), rows)),
        _same_place(works),
        _same_key(untitled_keys(citations)),
        *_same_title(works),
    ]
    ends = tuple(np.concatenate(side) for side in zip(*links, strict=True))
    nodes = rows + len(has_doi)
    _, group = connected_components(coo_array((np.ones(len(ends[0]), bool), ends), (nodes, nodes)), directed=False)

    own = group[: len(citations)]
    record_groups = group[len(citations) : len(citations) + len(records)]
    return pc.coalesce(
        _of_group(own, record_groups, records["paper"], only=True),
        column_of(citations, "doi"),
        records_by_byline(citations, records),
        _of_group(own, own, citations["doi"]),
        _of_group(own, own, citations["text"]),
    )


def _same_place(works: pa.Table) -> tuple[ndarray, ndarray]:
    # Journals that number each article's pages from 1 give all of them one place.
    placed = works.filter(pc.invert(pc.ends_with(works["locator"], ":1")))
    first, second = _neighbours(placed, ["surname", "year", "locator"], [])
    return first["row"].to_numpy(), second["row"].to_numpy()


def _same_key(keys: pa.Array) -> tuple[ndarray, ndarray]:
    """Each row that has a key, and the first row with that key."""
    rows = np.flatnonzero(as_mask(keys.is_valid()))
    return rows, pc.index_in(keys.take(rows), keys).to_numpy()


def _same_title(works: pa.Table) -> list[tuple[ndarray, ndarray]]:
    """Sorted by title, a misspelt one lies next to the right one, unless the typo comes early: so also backwards."""
    works = works.filter(pc.greater(pc.binary_length(works["letters"]), 0))
    works = works.append_column("backwards", pc.binary_reverse(works["letters"]))
    works = works.set_column(0, "surname", works["surname"].fill_null(""))
    works = works.set_column(1, "year", works["year"].fill_null(UNDATED))
    spellings = _spellings(works)
    pairings = [
        partial(_neighbours, works, ["year", "surname"], ["letters"]),
        partial(_neighbours, spellings, ["year"], ["letters", "surname"]),
        partial(_neighbours, spellings, ["year"], ["backwards", "surname"]),
        partial(_beside_commonest, spellings, ["year", "surname"]),
        partial(_beside_commonest, spellings, ["year", "letters"]),
    ]
    links = list(map_in_threads(lambda pairing: _alike(*pairing()), pairings))
    # Scopus gives no year for many conference papers. A reference without one sorts first.
    undated = works.filter(pc.equal(works["year"], UNDATED))
    namesakes = works.filter(pc.is_in(works["letters"], column_of(undated, "letters")))
    first, second = _neighbours(namesakes, ["surname", "letters"], ["year"])
    is_same = (first["year"].to_numpy() == UNDATED) & (pc.binary_length(first["letters"]).to_numpy() >= TELLING_TITLE)
    return [*links, (first["row"].to_numpy()[is_same], second["row"].to_numpy()[is_same])]


def _spellings(works: pa.Table) -> pa.Table:
    """One row for each year, surname and title, with how often they occur. It is the one with the least locator."""
    works = works.sort_by("locator")
    works = works.append_column("position", pa.array(np.arange(len(works))))
    counted = works.group_by(["year", "surname", "letters"], use_threads=False).aggregate(
        [("position", "min"), ([], "count_all")]
    )
    return works.take(counted["position_min"]).append_column("count", counted["count_all"])


def _beside_commonest(spellings: pa.Table, equal: list[str]) -> tuple[pa.Table, pa.Table]:
    """Each spelling, and the commonest that agrees in `equal`. Two misspelt neighbours may be too far apart to join."""
    order = [(name, "ascending") for name in equal] + [("count", "descending")]
    ranked = spellings.sort_by(order + [(name, "ascending") for name in ("surname", "letters") if name not in equal])
    is_rarer = np.zeros(len(ranked), bool)
    is_rarer[1:] = np.all([as_mask(pc.equal(ranked[name][1:], ranked[name][:-1])) for name in equal], axis=0)
    commonest = np.maximum.accumulate(np.where(is_rarer, 0, np.arange(len(ranked))))
    return ranked.filter(is_rarer), ranked.take(commonest[is_rarer])


def _alike(first: pa.Table, second: pa.Table) -> tuple[ndarray, ndarray]:
    edits = count_typos(first["letters"], second["letters"])
    first, second, edits = first.filter(edits >= 0), second.filter(edits >= 0), edits[edits >= 0]
    length = pc.binary_length(first["letters"]).to_numpy()
    is_by_author = as_mask(pc.equal(first["surname"], second["surname"]))
    is_by_author |= is_misspelt(first["surname"], second["surname"]) & (length >= TELLING_TITLE)
    # A short title in two places is a column such as `Editorial`. Pages of proceedings differ from source to source.
    locators = [column_of(side, "locator") for side in (first, second)]
    volumes = [pc.replace_substring_regex(side, ":.*", "") for side in locators]
    telling = np.where(agreement(*volumes) > 0, TELLING_TITLE, 2 * TELLING_TITLE)
    is_same = is_by_author & ((agreement(*locators) >= 0) | ((edits == 0) & (length >= telling)))
    return first["row"].to_numpy()[is_same], second["row"].to_numpy()[is_same]


def _neighbours(works: pa.Table, equal: list[str], order: list[str]) -> tuple[pa.Table, pa.Table]:
    """Rows that agree in the columns `equal`, each beside the next by `order`."""
    names = dict.fromkeys([*equal, *order, "locator", "letters"])
    ranked = pc.sort_indices(works, [(name, "ascending") for name in names])
    keys = works.select(equal).take(ranked)
    agree = np.all([as_mask(pc.equal(column[:-1], column[1:])) for column in keys.columns], axis=0)
    works = works.select(["row", "surname", "year", "letters", "locator"])
    return works.take(ranked[:-1].filter(agree)), works.take(ranked[1:].filter(agree))


def _of_group(wanted: ndarray, groups: ndarray, values: pa.ChunkedArray, *, only: bool = False) -> pa.Array:
    """For each wanted group, the least of its values; with `only`, null unless they are all the same."""
    table = pa.table({"group": groups, "value": values}).drop_null()
    extremes = ("min", "max") if only else ("min",)
    table = table.group_by("group").aggregate([("value", extreme) for extreme in extremes])
    if only:
        table = table.filter(pc.equal(table["value_min"], table["value_max"]))
    return column_of(table, "value_min").take(pc.index_in(pa.array(wanted), column_of(table, "group")))
