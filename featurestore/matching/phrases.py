"""Texts reduced to their letters, in which a title can be found however it is spaced and punctuated."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from citehop.featurestore.readers.citations import unaccented

ANCHOR = 12  # letters at each end of a phrase, by which candidates are found
_BREAKS = b',.;:?!"()[]'
_LOWER = bytes.maketrans(_BREAKS, b"|" * len(_BREAKS)).lower()
_UNUSED = bytes(code for code in range(128) if not chr(code).isalnum() and code not in b"|\n" + _BREAKS)
_SPELLINGS = {" & ": "and", " '|' ": "|", r" ii\b": "2", r" iii\b": "3", r" iv\b": "4"}
_SPELLINGS[r"(\w) ((?:19|20)\d\d) "] = r"\1|\2|"  # some styles have nothing but the year before the title


@dataclass(frozen=True)
class Phrases:
    """Texts as bare letters and digits, end to end, cut into phrases where they had punctuation."""

    letters: bytes
    cuts: ndarray  # phrase i is letters[cuts[i]:cuts[i + 1]]
    rows: ndarray  # the text of each phrase
    bounds: ndarray  # text i is letters[bounds[i]:bounds[i + 1]]

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        plain = unaccented(texts.fill_null(""))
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
        heads, tails = pc.binary_slice(phrases, 0, ANCHOR), pc.binary_slice(phrases, -ANCHOR)
        is_other = pc.greater(pc.binary_length(phrases), ANCHOR).to_numpy(zero_copy_only=False)
        return pa.table(
            {
                "anchor": pa.concat_arrays([heads, tails.filter(is_other)]),
                "row": np.r_[self.rows[long], self.rows[long[is_other]]],
                "at": np.r_[self.cuts[long], self.cuts[long[is_other] + 1] - ANCHOR],
            }
        )

    def nearest_cut(self, places: ndarray, rows: ndarray) -> ndarray:
        places = places.clip(self.bounds[rows], self.bounds[rows + 1])
        after = np.searchsorted(self.cuts, places)
        left, right = self.cuts[np.maximum(after - 1, 0)], self.cuts[after]
        return np.where(places - left < right - places, left, right)

    def runs_into_number(self, places: ndarray, rows: ndarray) -> ndarray:
        """Whether each place lies within its text's last phrase, and that ends in a digit."""
        ends = self.bounds[1:]
        last_cuts = self.cuts[np.searchsorted(self.cuts, ends) - 1]
        has_number = np.frombuffer(b" " + self.letters, np.uint8)[ends] <= ord("9")
        return has_number[rows] & (last_cuts[rows] < places) & (places < ends[rows])

    def slices(self, starts: ndarray, ends: ndarray) -> pa.Array:
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        return pa.array([self.letters[start:end] for start, end in spans], pa.large_binary())

    def _array(self, offsets: ndarray) -> pa.Array:
        buffers = [None, pa.py_buffer(offsets.astype(np.int64)), pa.py_buffer(self.letters)]
        return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
