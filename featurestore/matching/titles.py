"""Finding records' titles inside references."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from rapidfuzz import fuzz

from citehop.featurestore.matching.likeness import (
    NONE,
    TELLING_TITLE,
    UNDATED,
    agreement,
    allowed_typos,
    as_mask,
    column_of,
    count_typos,
    is_misspelt,
)
from citehop.featurestore.matching.phrases import ANCHOR, Phrases

_MOST_SHARERS = 300  # an anchor that more titles of those years share says nothing
_BYLINE = 48  # the first surname lies within this many letters
_SHORTEST = 3  # letters in a phrase


class TitleIndex:
    """A typo spoils one end of a phrase at most, so a reference and its title nearly always share an anchor."""

    def __init__(self, records: pa.Table) -> None:
        # Scopus adds the title in another language, and references give only one.
        titles = column_of(records, "title")
        untranslated = pc.replace_substring_regex(titles, r"(?:; | \[).{20,}", "")
        translated = np.flatnonzero(as_mask(pc.not_equal(titles, untranslated)))
        self._record = np.r_[np.arange(len(records)), translated]
        self._records = records.select(["year", "surname", "locator"]).take(self._record)
        self._titles = Phrases.of(pa.concat_arrays([titles, untranslated.take(translated)]))
        self._years = self._records["year"].fill_null(UNDATED).to_numpy()

        anchors = self._titles.anchors(_SHORTEST)
        rows = anchors["row"].to_numpy()
        # In a title with a longer phrase, a short one would only bring false candidates.
        is_long = pc.binary_length(anchors["anchor"]).to_numpy() == ANCHOR
        anchors = anchors.filter(is_long | ~np.isin(rows, rows[is_long]))
        self._anchors = pc.unique(anchors["anchor"])
        codes, rows = pc.index_in(anchors["anchor"], self._anchors).to_numpy(), anchors["row"].to_numpy()
        keys = _keys(codes, self._years[rows])
        order = np.argsort(keys, kind="stable")
        self._keys, self._rows = keys[order], rows[order]
        self._offsets = (anchors["at"].to_numpy() - self._titles.bounds[rows])[order]

    def search(self, citations: pa.Table) -> ndarray:
        """The record of each reference, or `NONE`."""
        texts = Phrases.of(column_of(citations, "text"))
        years = citations["year"].fill_null(UNDATED).to_numpy()
        cited, title, starts, ends = self._candidates(texts, years)

        edits = count_typos(texts.slices(starts, ends), self._titles.texts().take(title))
        place = agreement(column_of(citations, "locator").take(cited), column_of(self._records, "locator").take(title))
        is_close = (edits == 0) | ((edits > 0) & (place >= 0))
        cited, title, starts, ends, edits, place = (a[is_close] for a in (cited, title, starts, ends, edits, place))

        is_by_author = self._is_by_author(citations, texts, cited, title, starts)
        is_only_title = (starts == texts.bounds[cited]) & (ends - starts >= TELLING_TITLE)
        years_apart = np.abs(years[cited] - self._years[title])
        # Papers appear online a year before they have pages. With other pages, it is another version of the work.
        is_unplaced = as_mask(citations["locator"].is_null())[cited]
        is_same_year = (years_apart != 1) | (place > 0) | is_unplaced
        # The nearest year wins, then the title that explains most of the text, then the right place.
        explained = ends - starts - 4 * edits
        best_first = np.lexsort((title, -place, edits, -explained, years_apart, cited))
        best_first = best_first[((is_by_author | is_only_title) & is_same_year)[best_first]]
        matched, first = np.unique(cited[best_first], return_index=True)
        found = np.full(len(citations), NONE)
        found[matched] = self._record[title[best_first[first]]]
        return found

    def _is_by_author(
        self, citations: pa.Table, texts: Phrases, cited: ndarray, title: ndarray, starts: ndarray
    ) -> ndarray:
        """Whether the record's surname was parsed from the reference, or at least stands before the title."""
        parsed, expected = citations["surname"].take(cited), self._records["surname"].take(title)
        is_by_author = as_mask(pc.equal(parsed, expected)).copy()
        others = np.flatnonzero(~is_by_author)
        text_starts = texts.bounds[cited[others]]
        bylines = texts.slices(text_starts, np.minimum(starts[others], text_starts + _BYLINE)).to_pylist()
        names = expected.take(others).cast(pa.binary()).to_pylist()
        is_in_byline = np.array(list(map(_stands_in, names, bylines)), bool)
        is_by_author[others] = is_in_byline | is_misspelt(parsed.take(others), expected.take(others))
        return is_by_author

    def _candidates(self, texts: Phrases, years: ndarray) -> tuple[ndarray, ...]:
        """References and titles that share an anchor, and the whole phrases of the reference that the title covers."""
        anchors = texts.anchors(_SHORTEST)
        anchors = anchors.set_column(0, "code", pc.index_in(anchors["anchor"], self._anchors)).drop_null()
        rows, at, codes = (anchors[name].to_numpy() for name in ("row", "at", "code"))
        year, is_dated = years[rows], years[rows] != UNDATED
        earliest, latest = np.where(is_dated, year - 1, UNDATED), np.where(is_dated, year + 1, 9999)
        # Each anchor looks in two ranges of keys: the years around its own, and the records without a year.
        lows = np.searchsorted(self._keys, np.r_[_keys(codes, earliest), _keys(codes, UNDATED)])
        highs = np.searchsorted(self._keys, np.r_[_keys(codes, latest), _keys(codes, UNDATED)], "right")
        counts = np.where(highs - lows > _MOST_SHARERS, 0, highs - lows)
        anchor = np.tile(np.arange(len(rows)), 2).repeat(counts)
        entry = np.arange(counts.sum()) + (lows + counts - np.cumsum(counts)).repeat(counts)

        cited, title = rows[anchor], self._rows[entry]
        length = np.diff(self._titles.bounds)[title]
        start = at[anchor] - self._offsets[entry]
        starts = texts.nearest_cut(start, cited)
        is_near = np.abs(starts - start) <= allowed_typos(length)
        cited, title, length, start, starts = (column[is_near] for column in (cited, title, length, start, starts))
        ends = texts.nearest_cut(start + length, cited)
        # Physics journals put no punctuation between the title, the venue and the page.
        runs_on = texts.runs_into_number(start + length, cited) & (length >= TELLING_TITLE)
        ends = np.where(runs_on, start + length, ends)
        fits = np.flatnonzero(np.abs(ends - starts - length) <= allowed_typos(length))
        fits = fits[np.unique(starts[fits] * len(self._record) + title[fits], return_index=True)[1]]
        return cited[fits], title[fits], starts[fits], ends[fits]


def _stands_in(surname: bytes | None, byline: bytes) -> bool:
    if not surname:
        return False
    is_long = min(len(surname), len(byline)) > 4
    return surname in byline or (is_long and fuzz.partial_ratio(surname, byline) >= 80)


def _keys(codes: ndarray, years: ndarray | int) -> ndarray:
    return codes.astype(np.int64) * 10_000 + years
