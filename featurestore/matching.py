"""Which work each reference in text stands for: a record of the dataset, or a work that other references describe too.

1. A reference with a record's DOI is that record.
2. So is one that holds a record's title, give or take a typo, after the same first surname and within a year of it.
   The title is searched for in the text, so the citation style does not matter.
3. The others are joined with each other, and with records, where they agree in DOI, or in surname, year and either
   title or volume and first page.

The answer depends on the set of references and the set of records alone, not on their order.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from rapidfuzz import process
from rapidfuzz.distance import OSA
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from citehop.engine.threads import map_in_threads
from citehop.featurestore.readers.citations import even_batches, folded, surnames
from citehop.schemas.progress import progress

_NONE = -1
_UNDATED = 0
_ANCHOR = 12  # letters at each end of a phrase, by which candidates are found
_MOST_SHARERS = 100  # an anchor that more titles of a year share says nothing
_TYPO_LENGTHS = (8, 16, 48, 80)  # from these lengths on, a title may have one more typo
_BYLINE = 48  # the first surname lies within this many letters
_TELLING_TITLE = 20  # letters that identify a work without its author

_BREAKS = b',.;:?!"()[]'
_LOWER = bytes.maketrans(_BREAKS, b"|" * len(_BREAKS)).lower()
_UNUSED = bytes(code for code in range(128) if not chr(code).isalnum() and code not in b"|\n" + _BREAKS)
_SPELLINGS = {" & ": "and", " '|' ": "|", r" ii\b": "2", r" iii\b": "3", r" iv\b": "4"}
_NOT_DIGITS = bytes(code for code in range(256) if not 48 <= code < 58)


def match_citations(citations: pa.Table, records: pa.Table) -> pa.Array:
    """The paper of each row of `citations`: a record's id, else a DOI, else the text of one of the work's references.

    `citations` is what `parse_citations` gives, and `records` has paper, title, year, doi, author and locator.
    """
    records = records.sort_by([(name, "ascending") for name in ("paper", "title", "year")]).combine_chunks()
    citations = citations.combine_chunks()
    records = records.append_column("surname", surnames(folded(_column(records, "author"))))
    record = pc.index_in(citations["doi"], _column(records, "doi"), skip_nulls=True).fill_null(_NONE).to_numpy().copy()
    index = _TitleIndex(records)
    rows = np.flatnonzero(record == _NONE)
    batches = even_batches(len(rows))
    found = map_in_threads(lambda some: index.search(citations.take(rows[some])), batches)
    record[rows] = np.concatenate(list(progress(found, "match references", len(batches), " batches")))
    is_open = record == _NONE
    papers = _column(records, "paper").take(pa.array(record, mask=is_open))
    return pc.replace_with_mask(papers, pa.array(is_open), _join_works(citations.filter(is_open), records))


@dataclass(frozen=True)
class _Phrases:
    """Texts as bare letters and digits, end to end, cut into phrases where they had punctuation."""

    letters: bytes
    cuts: ndarray  # phrase i is letters[cuts[i]:cuts[i + 1]]
    rows: ndarray  # the text of each phrase
    bounds: ndarray  # text i is letters[bounds[i]:bounds[i + 1]]

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        plain = folded(texts.fill_null(""))
        is_odd = pc.or_(
            pc.match_substring_regex(plain, f"(?i){'|'.join(_SPELLINGS)}"), pc.invert(pc.string_is_ascii(plain))
        )
        odd = pc.utf8_lower(plain.filter(is_odd))
        for spelling, usual in _SPELLINGS.items():
            odd = pc.replace_substring_regex(odd, spelling, usual)
        lines = pc.binary_join_element_wise(pc.replace_with_mask(plain, is_odd, odd), "", "\n")
        size = pc.sum(pc.binary_length(lines)).as_py() or 0
        joined = memoryview(lines.buffers()[2] or b"")[:size].tobytes().translate(_LOWER, _UNUSED)
        codes = np.frombuffer(joined, np.uint8)
        marks = np.flatnonzero((codes == ord("|")) | (codes == ord("\n")))
        ends = marks - np.arange(len(marks))
        is_last = codes[marks] == ord("\n")
        rows = np.cumsum(is_last) - is_last
        is_filled = np.diff(ends, prepend=0) > 0
        letters = joined.translate(None, b"|\n")
        return cls(letters, np.r_[0, ends[is_filled]], rows[is_filled], np.r_[0, ends[is_last]])

    def texts(self) -> pa.Array:
        return self._array(self.bounds)

    def anchors(self, least: int) -> pa.Table:
        """The first and the last letters of each phrase of `least` letters or more, and where they start."""
        long = np.flatnonzero(np.diff(self.cuts) >= least)
        phrases = self._array(self.cuts).take(long)
        heads, tails = pc.binary_slice(phrases, 0, _ANCHOR), pc.binary_slice(phrases, -_ANCHOR)
        is_other = pc.greater(pc.binary_length(phrases), _ANCHOR).to_numpy(zero_copy_only=False)
        return pa.table(
            {
                "anchor": pa.concat_arrays([heads, tails.filter(is_other)]),
                "row": np.r_[self.rows[long], self.rows[long[is_other]]],
                "at": np.r_[self.cuts[long], self.cuts[long[is_other] + 1] - _ANCHOR],
            }
        )

    def nearest_cut(self, places: ndarray, rows: ndarray) -> ndarray:
        places = places.clip(self.bounds[rows], self.bounds[rows + 1])
        after = np.searchsorted(self.cuts, places)
        left, right = self.cuts[np.maximum(after - 1, 0)], self.cuts[after]
        return np.where(places - left < right - places, left, right)

    def slices(self, starts: ndarray, ends: ndarray) -> pa.Array:
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        return pa.array([self.letters[start:end] for start, end in spans], pa.large_binary())

    def _array(self, offsets: ndarray) -> pa.Array:
        buffers = [None, pa.py_buffer(offsets.astype(np.int64)), pa.py_buffer(self.letters)]
        return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


class _TitleIndex:
    """Finds records' titles inside references."""

    def __init__(self, records: pa.Table) -> None:
        # Scopus adds the title in another language, and references give only one.
        titles = _column(records, "title")
        untranslated = pc.replace_substring_regex(titles, r"(?:; | \[).{20,}", "")
        translated = np.flatnonzero(_mask(pc.not_equal(titles, untranslated)))
        self._record = np.r_[np.arange(len(records)), translated]
        self._records = records.select(["year", "surname", "locator"]).take(self._record)
        self._titles = _Phrases.of(pa.concat_arrays([titles, untranslated.take(translated)]))
        self._years = self._records["year"].fill_null(_UNDATED).to_numpy()

        anchors = self._titles.anchors(3)
        rows = anchors["row"].to_numpy()
        # In a title with a longer phrase, a short one would only bring false candidates.
        is_long = pc.binary_length(anchors["anchor"]).to_numpy() == _ANCHOR
        anchors = anchors.filter(is_long | ~np.isin(rows, rows[is_long]))
        self._anchors = pc.unique(anchors["anchor"])
        codes, rows = pc.index_in(anchors["anchor"], self._anchors).to_numpy(), anchors["row"].to_numpy()
        keys = _keys(codes, self._years[rows])
        order = np.argsort(keys, kind="stable")
        self._keys, self._rows = keys[order], rows[order]
        self._offsets = (anchors["at"].to_numpy() - self._titles.bounds[rows])[order]

    def search(self, citations: pa.Table) -> ndarray:
        """The record of each reference, or `_NONE`."""
        texts = _Phrases.of(_column(citations, "text"))
        years = citations["year"].fill_null(_UNDATED).to_numpy()
        cited, title, starts, ends = self._candidates(texts, years)

        edits = _typos(texts.slices(starts, ends), self._titles.texts().take(title))
        place = _compare(_column(citations, "locator").take(cited), _column(self._records, "locator").take(title))
        is_close = (edits == 0) | ((edits > 0) & (place >= 0))
        cited, title, starts, ends, edits, place = (a[is_close] for a in (cited, title, starts, ends, edits, place))

        # The surname was parsed from the reference, or else it may still stand before the title.
        text_starts = texts.bounds[cited]
        parsed, expected = citations["surname"].take(cited), self._records["surname"].take(title)
        is_by_author = _mask(pc.equal(parsed, expected)).copy()
        others = np.flatnonzero(~is_by_author)
        bylines = texts.slices(text_starts[others], np.minimum(starts, text_starts + _BYLINE)[others]).to_pylist()
        names = expected.take(others).cast(pa.binary()).to_pylist()
        is_in_byline = np.array([bool(name) and name in line for name, line in zip(names, bylines, strict=True)], bool)
        is_by_author[others] = is_in_byline | _is_misspelt(parsed.take(others), expected.take(others))
        is_only_title = (starts == text_starts) & (ends - starts >= _TELLING_TITLE)

        years_apart = np.abs(years[cited] - self._years[title])
        # Papers appear online a year before they have pages. With other pages, it is another version of the work.
        is_unplaced = _mask(citations["locator"].is_null())[cited]
        is_same_year = (years_apart != 1) | (place > 0) | is_unplaced
        best_first = np.lexsort((title, -place, edits, starts - ends + 4 * edits, years_apart, cited))
        best_first = best_first[((is_by_author | is_only_title) & is_same_year)[best_first]]
        matched, first = np.unique(cited[best_first], return_index=True)
        found = np.full(len(citations), _NONE)
        found[matched] = self._record[title[best_first[first]]]
        return found

    def _candidates(self, texts: _Phrases, years: ndarray) -> tuple[ndarray, ...]:
        """References and titles that share an anchor, and the whole phrases of the reference that the title covers."""
        anchors = texts.anchors(3)
        anchors = anchors.append_column("code", pc.index_in(anchors["anchor"], self._anchors)).drop_null()
        rows, at, codes = (anchors[name].to_numpy() for name in ("row", "at", "code"))
        year, is_dated = years[rows], years[rows] != _UNDATED
        earliest, latest = np.where(is_dated, year - 1, _UNDATED), np.where(is_dated, year + 1, 9999)
        # Each anchor looks in two ranges of keys: the years around its own, and the records without a year.
        lows = np.searchsorted(self._keys, np.r_[_keys(codes, earliest), _keys(codes, _UNDATED)])
        highs = np.searchsorted(self._keys, np.r_[_keys(codes, latest), _keys(codes, _UNDATED)], "right")
        counts = np.where(highs - lows > 3 * _MOST_SHARERS, 0, highs - lows)
        anchor = np.tile(np.arange(len(rows)), 2).repeat(counts)
        entry = np.arange(counts.sum()) + (lows + counts - np.cumsum(counts)).repeat(counts)

        cited, title = rows[anchor], self._rows[entry]
        length = np.diff(self._titles.bounds)[title]
        start = at[anchor] - self._offsets[entry]
        starts, ends = texts.nearest_cut(start, cited), texts.nearest_cut(start + length, cited)
        fits = np.flatnonzero(np.abs(ends - starts - length) <= _allowed_typos(length))
        fits = fits[np.unique(starts[fits] * len(self._record) + title[fits], return_index=True)[1]]
        return cited[fits], title[fits], starts[fits], ends[fits]


def _join_works(citations: pa.Table, records: pa.Table) -> pa.Array:
    """The paper of each reference that holds no record's title."""
    # References often leave out a subtitle.
    main_titles = pc.replace_substring_regex(records["title"], r"(?:: | - ).*", "")
    described = [citations, records, records.drop_columns("title").append_column("title", main_titles)]
    works = pa.concat_tables(table.select(["surname", "year", "title", "locator"]) for table in described)
    works = works.append_column("letters", _Phrases.of(_column(works, "title")).texts())
    works = works.append_column("row", pa.array(np.arange(len(works)))).drop_columns("title")
    is_wanted = pc.is_in(works["surname"], _column(citations, "surname"))
    works = works.filter(is_wanted).combine_chunks()
    rows = len(citations) + 2 * len(records)
    dois = pc.dictionary_encode(_column(citations, "doi")).indices.fill_null(_NONE).to_numpy()
    has_doi = np.flatnonzero(dois != _NONE)
    links = [
        (has_doi, rows + dois[has_doi]),
        (len(citations) + np.arange(len(records)), len(citations) + len(records) + np.arange(len(records))),
        _same_place(works),
        *_same_title(works),
    ]
    ends = tuple(np.concatenate(side) for side in zip(*links, strict=True))
    nodes = rows + len(has_doi)
    _, group = connected_components(coo_array((np.ones(len(ends[0]), bool), ends), (nodes, nodes)), directed=False)

    own = group[: len(citations)]
    record_groups = group[len(citations) : len(citations) + len(records)]
    return pc.coalesce(
        _of_group(own, record_groups, records["paper"], only=True),
        _column(citations, "doi"),
        _of_group(own, own, citations["doi"]),
        _of_group(own, own, citations["text"]),
    )


def _same_place(works: pa.Table) -> tuple[ndarray, ndarray]:
    # Journals that number each article's pages from 1 give all of them one place.
    placed = works.filter(pc.invert(pc.ends_with(works["locator"], ":1")))
    first, second = _neighbours(placed, ["surname", "year", "locator"], [])
    return first["row"].to_numpy(), second["row"].to_numpy()


def _same_title(works: pa.Table) -> list[tuple[ndarray, ndarray]]:
    """Sorted by title, a misspelt one lies next to the right one, unless the typo comes early: so also backwards."""
    works = works.filter(pc.greater(pc.binary_length(works["letters"]), 0))
    works = works.append_column("backwards", pc.binary_reverse(works["letters"]))
    works = works.set_column(0, "surname", works["surname"].fill_null(""))
    works = works.set_column(1, "year", works["year"].fill_null(_UNDATED))
    passes = product((["year"], ["year", "surname"]), ("letters", "backwards"))
    links = list(map_in_threads(lambda keys: _alike_neighbours(works, *keys), passes))
    # Scopus gives no year for many conference papers. A reference without one sorts first.
    undated = works.filter(pc.equal(works["year"], _UNDATED))
    namesakes = works.filter(pc.is_in(works["letters"], _column(undated, "letters")))
    first, second = _neighbours(namesakes, ["surname", "letters"], ["year"])
    is_same = (first["year"].to_numpy() == _UNDATED) & (pc.binary_length(first["letters"]).to_numpy() >= _TELLING_TITLE)
    return [*links, (first["row"].to_numpy()[is_same], second["row"].to_numpy()[is_same])]


def _alike_neighbours(works: pa.Table, equal: list[str], order: str) -> tuple[ndarray, ndarray]:
    first, second = _neighbours(works, equal, [order, "surname"])
    edits = _typos(first["letters"], second["letters"])
    first, second, edits = first.filter(edits >= 0), second.filter(edits >= 0), edits[edits >= 0]
    length = pc.binary_length(first["letters"]).to_numpy()
    is_by_author = _mask(pc.equal(first["surname"], second["surname"]))
    is_by_author |= _is_misspelt(first["surname"], second["surname"]) & (length >= _TELLING_TITLE)
    # A short title in two places is a column such as `Editorial`, or the journal of a reference without a title.
    place = _compare(_column(first, "locator"), _column(second, "locator"))
    is_same = is_by_author & ((place >= 0) | ((edits == 0) & (length >= 2 * _TELLING_TITLE)))
    return first["row"].to_numpy()[is_same], second["row"].to_numpy()[is_same]


def _neighbours(works: pa.Table, equal: list[str], order: list[str]) -> tuple[pa.Table, pa.Table]:
    """Rows that agree in the columns `equal`, each beside the next by `order`."""
    names = dict.fromkeys([*equal, *order, "locator", "letters"])
    ranked = pc.sort_indices(works, [(name, "ascending") for name in names])
    keys = works.select(equal).take(ranked)
    agree = np.all([_mask(pc.equal(column[:-1], column[1:])) for column in keys.columns], axis=0)
    return works.take(ranked[:-1].filter(agree)), works.take(ranked[1:].filter(agree))


def _of_group(wanted: ndarray, groups: ndarray, values: pa.ChunkedArray, *, only: bool = False) -> pa.Array:
    """For each wanted group, the least of its values; with `only`, null unless they are all the same."""
    table = pa.table({"group": groups, "value": values}).drop_null()
    table = table.group_by("group").aggregate([("value", "min"), ("value", "max")])
    if only:
        table = table.filter(pc.equal(table["value_min"], table["value_max"]))
    return _column(table, "value_min").take(pc.index_in(pa.array(wanted), _column(table, "group")))


def _allowed_typos(length: ndarray) -> ndarray:
    return np.searchsorted(_TYPO_LENGTHS, length, "right")


def _typos(first: pa.Array, second: pa.Array) -> ndarray:
    """How many edits part each pair of titles. `_NONE` for too many, or for other numbers, as of parts 1 and 2."""
    lengths = [pc.binary_length(side).to_numpy() for side in (first, second)]
    allowed = _allowed_typos(lengths[1])
    edits = np.where(_mask(pc.equal(first, second)), 0, _NONE)
    rows = np.flatnonzero((edits != 0) & (np.abs(lengths[0] - lengths[1]) <= allowed))
    firsts, seconds = first.take(rows).to_pylist(), second.take(rows).to_pylist()
    distances = process.cpdist(firsts, seconds, scorer=OSA.distance, score_cutoff=len(_TYPO_LENGTHS))
    for at in np.flatnonzero(distances <= allowed[rows]).tolist():
        if firsts[at].translate(None, _NOT_DIGITS) == seconds[at].translate(None, _NOT_DIGITS):
            edits[rows[at]] = distances[at]
    return edits


def _is_misspelt(first: pa.ChunkedArray, second: pa.ChunkedArray) -> ndarray:
    """Whether two surnames differ by a typo at most, or by two if they are long."""
    names = [side.fill_null("").to_pylist() for side in (first, second)]
    lengths = np.fromiter(map(len, names[1]), np.int64, len(second))
    return process.cpdist(*names, scorer=OSA.distance) < np.minimum(lengths, 2 + (lengths > 4))


def _compare(first: pa.Array, second: pa.Array) -> ndarray:
    """1 where they are equal, -1 where they differ, and 0 where either is unknown."""
    return pc.if_else(pc.equal(first, second), 1, -1).fill_null(0).to_numpy()


def _keys(codes: ndarray, years: ndarray | int) -> ndarray:
    return codes.astype(np.int64) * 10_000 + years


def _column(table: pa.Table, name: str) -> pa.Array:
    return table[name].combine_chunks()


def _mask(flags: pa.Array | pa.ChunkedArray) -> ndarray:
    return np.asarray(flags.fill_null(False), bool)
