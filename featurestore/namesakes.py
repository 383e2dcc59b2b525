"""Who in a dataset may be the person of some name, however either of the two is written.

This keeps a paper's authors out of its audience, so it would rather name one too many. It never says who someone is.

## Who may be an author

Losing a reviewer does less harm than proposing an author as one. So these are always left out, and a note names them.
With `--conflicts`, their conflicts are left out too.

- Those whose name fits a draft's author by initials or in another spelling: `Hale, E.` for `Ed Hale`, `Müller` for
  `Mueller`, `Xiaoming` for `Xiao-Ming`, or `García-López` for `García`. Where authors have no ids, this holds for a
  stored paper's authors too, and for those in conflict.
- If the data lacks the exact name, also those who fit by a short form, a second given name or the reverse order: `Hale,
  Edward` for `Ed Hale`.
- The authors of a copy, such as the preprint of an anonymous submission. A copy has the same title of three words or
  more, or a TF-IDF cosine of 0.7 to a text of 12 known words or more.

Nicknames such as Bob for Robert, and changed surnames, are not found.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from citehop.schemas.words import folded

# What stands beside a name in a list of authors: an institution, an address, DBLP's number, a title.
_REMARKS = re.compile(r"\(.*?\)|\[.*?\]|\S+@\S+| \d{4}$|\b(?:Dr|Prof|Professor|Mr|Ms|Mrs|Jr|Sr|II|III|Ph\.?D)\b\.?")
_FOOTNOTES = re.compile(r"[\d,]+$")
_TRAILING_INITIALS = re.compile(r" (?:[A-Z][.-]*){1,3}$")  # as in `Hale EF`
_RUN_ON_INITIALS = re.compile(r"\b[A-Z]{2,3}\b")
_SPELT_UMLAUT = re.compile(r"(?<=[aou])e(?=[b-df-hj-np-tv-z])")  # Mueller, but not Xue
_PARTICLE = re.compile(r"al|el|bin|ibn|d[aeiou]|d[ao]s|de[lnr]|della|l[ae]|te[nr]|v[ao]n|zu")
_ENDING = 3  # letters. `Vanderberg` ends as `van der Berg` does
_MOST_PARTS = 8  # of a name

Words = list[str]


class _Reading(NamedTuple):
    """One way to part a name."""

    surname: str  # the whole of it run together, or one of its words
    given: Words
    is_usual: bool  # False where it takes a second given name for the first, say

    @property
    def key(self) -> tuple[str, str]:
        """The surname and the first initial, which two readings must share to fit."""
        return self.surname, self.given[0][0]


class Namesakes:
    """Of the names of a dataset's authors. The first has the index 1.

    >>> namesakes = Namesakes(["Hale, E.", "Hale, Edward", "Hale, Eve"])
    >>> namesakes.of("Edward J. Hale"), namesakes.of("Ed Hale", loosely=True)
    ([1, 2], [1, 2])
    """

    def __init__(self, names: Sequence[str]) -> None:
        # Parting a name is slow. So names are only sorted by how their words end, and parted when one is asked for.
        self._names = names
        self._by_ending: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(names, start=1):
            for word in _words(name):
                self._by_ending[word[-_ENDING:]].append(index)
        self._readings_with = cache(self._part_names)

    def of(self, name: str, *, loosely: bool = False) -> list[int]:
        """Those with this surname whose given names are the same, or are initials, as far as both go.

        `loosely` adds short forms, such as Ed for Edward, and lets one of the two names be read in an unusual way.
        """
        found = set()
        spellings = {name, _FOOTNOTES.sub("", name)} if loosely else {name}
        for own in (reading for spelling in spellings for reading in _readings(spelling)):
            for index, other in self._readings_with(own.surname[-_ENDING:]).get(own.key, ()):
                is_plausible = (own.is_usual or other.is_usual) if loosely else (own.is_usual and other.is_usual)
                if is_plausible and _may_be_same(own.given, other.given, loosely):
                    found.add(index)
        return sorted(found)

    def _part_names(self, ending: str) -> dict[tuple[str, str], list[tuple[int, _Reading]]]:
        """By key, the readings whose surname ends so."""
        readings = defaultdict(list)
        for index in self._by_ending.get(ending, ()):
            for reading in _readings(self._names[index - 1]):
                if reading.surname.endswith(ending):
                    readings[reading.key].append((index, reading))
        return readings


def _may_be_same(given: Words, other: Words, loosely: bool) -> bool:
    if "".join(given) == "".join(other):  # Xiao-Ming and Xiaoming
        return True
    for pair in zip(given, other, strict=False):
        short, long = sorted(pair, key=len)
        is_abridged = long.startswith(short) and (loosely or len(short) == 1)
        if short != long and not is_abridged:
            return False
    return True


def _readings(name: str) -> Iterator[_Reading]:
    for surname_parts, given_parts, is_usual in _partings(name):
        surname = [word for part in surname_parts for word in _words(part)]
        given = [words for part in given_parts if (words := _given_words(part, name))]
        # `Berg, Anna van der` has its particles after the given name.
        while len(given) > 1 and _PARTICLE.fullmatch("".join(given[-1])):
            surname = given.pop() + surname
        telling = [word for word in surname if len(word) > 1 and not _PARTICLE.fullmatch(word)]
        for key in {"".join(surname), *telling}:
            for first, words in enumerate(given):
                if first == 0 or len(words[0]) > 1:  # `M. Eduard` may go by Eduard
                    yield _Reading(key, [word for own in given[first:] for word in own], is_usual and first == 0)


def _partings(name: str) -> Iterator[tuple[Words, Words, bool]]:
    """The parts that may be the surname, those that are then the given names, and whether that is the usual reading."""
    name = _REMARKS.sub(" ", name).strip(" ,*†‡")
    if "," not in name:
        name = _TRAILING_INITIALS.sub(r",\g<0>", name)
    before, _, after = (side.split()[:_MOST_PARTS] for side in name.partition(","))
    if after:
        yield before, after, True
        if len(before) > 1:  # `Ed Hale, MIT`
            yield before[-1:], before[:-1], False
        if len(before) > 1 and len(after) > 1:  # two people, in a list that has other separators too
            yield after[-1:], after[:-1], False
    elif len(before) > 1:
        yield before[-1:], before[:-1], True
        yield before[:1], before[1:], False  # the surname first
        if len(before) > 2 and not before[-2].isupper():  # `Ana García López`
            yield before[-2:], before[:-2], False


def _given_words(part: str, name: str) -> Words:
    """Each initial is a word. In a name that is all capitals, `ANN` is not three of them."""
    if part.isupper() and (len(part) == 2 or not name.isupper()):
        part = _RUN_ON_INITIALS.sub(lambda letters: " ".join(letters[0]), part)
    return _words(part)


def _words(part: str) -> Words:
    return _SPELT_UMLAUT.sub("", folded(part)).split()
