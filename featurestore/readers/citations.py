"""References written as text, in any citation style: where one ends, and which work it describes.

The patterns that Arrow runs are RE2's. They capture nothing, which keeps it on its fast path.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.engine.threads import map_in_threads, thread_count
from citehop.schemas.tables import SOURCE_TABLES

DOI_PREFIX = r"(?:(?:https?://)?(?:dx\.|www\.)?doi\.org/|doi:? ?)"
DOI_START = r"10\.\d[\d.]*/"
PREFIXED_DOI = rf"{DOI_PREFIX}*{DOI_START}"  # how a DOI begins, with any prefixes or none

_SMALL_BATCH, _LARGE_BATCH = 1 << 10, 1 << 15
_YEAR = r"(?:1[5-9]|20)\d\d"
# Accents are gone by now. Any other script counts as both cases: whole Unicode classes would slow RE2 tenfold.
_UPPER, _LETTER = r"[A-Z[:^ascii:]]", r"[A-Za-z[:^ascii:]]"
_PARTICLE = r"(?:v[ao]n|de[lnrs]?|d[aiou]s?|dell[ae]|l[aeo]s?|te[nr]|[ae]l)"
_WORD = rf"(?:[a-z'-]*{_UPPER}[A-Za-z[:^ascii:]'-]*|{_PARTICLE})"
_SURNAME = rf"(?:{_WORD} ){{0,3}}{_WORD}"
_INITIALS = rf"(?:{_UPPER}{{1,2}}|[CKPTZ]h|{_UPPER}-[A-Z])\.(?:[ -]?{_UPPER}h?\.|-[a-z]?\.)*"
_SUFFIX = r"(?:,? (?:Jr|Sr|II|III|3rd)\b\.?)?"
_AND = r"(?:[,;]? (?:and|AND|&) |[,;] ?(?:\.\.\. ?)?)"
_OTHERS = r"[,;]? [Ee]t\.? [Aa]l\b"
_ANY_NAMES = rf"{_WORD}(?:[,;]? (?:{_WORD}|{_INITIALS}|and|&|et al\.?))+"
_INVERTED = rf"{_SURNAME}, {_WORD}(?: {_INITIALS}| {_WORD})*"


def _names(name: str, end: str) -> str:
    return rf"{name}{_SUFFIX}(?:{_AND}{name}{_SUFFIX})*(?:{_OTHERS}|{end})"


# The first that fits is taken.
_AUTHORS = (
    rf'(?:{_INITIALS} )?{_ANY_NAMES}(?:\.? \(?{_YEAR}[a-z]?\)?\. |[.,]? ")',  # Edward J. Hale and Fay Irwin. 2001.
    rf'{_WORD}(?:, "| \({_YEAR}[a-z]?\))',  # Hale (2001)
    _names(rf"{_INITIALS} ?{_SURNAME}", r"[,.:]| \("),  # E. Hale and F. Irwin,
    _names(rf"{_SURNAME}{_SUFFIX},? {_INITIALS}", rf"(?:{_UPPER},)?"),  # Hale, E., Irwin F.
    _names(rf"{_SURNAME},? [A-Z]{{1,4}}", rf"[,.:]| \(| {_YEAR} "),  # Hale EF, Irwin F.
    rf"{_ANY_NAMES}[.:] ",  # Hale, Edward, and Fay Irwin.
    rf"(?:{_INVERTED}; )*{_INVERTED},",  # Hale, Edward,
)
_NUMBERING = r"^(?:\[\d{1,3}\] ?|\d{1,3}[.)] |undefined, )"
_DATE = rf"{_YEAR}[a-z]?(?:, [A-Z][a-z]+(?: \d+)?)?[),.:]|{_YEAR}$"
_EARLY_PAGES = r"(?:\d+, )?pp?\. [\d-]+\. ,"  # Scopus puts a title that it did not recognise after the pages
_BEFORE_TITLE = rf"""^(?:[\s,.;:"'(]|\([Ee]ds?\.?\)|{_DATE}|{_EARLY_PAGES})*"""
_AFTER_TITLE = (
    rf""" \({_YEAR}[a-z]?\)|[,.?!]["']|["'][,.]|\. In:? [A-Z]"""
    r"|[,.] (?:\(?\d|pp?\.|[Vv]ol\b|,|\(?(?:https?:|doi\b|DOI\b))"
)
# Titles hold commas and stops too, so these end only a title that can tell works apart: of two words, or long.
_TELLING = r"(?:[^,. ]{3,12} [^,. ]{4}|.{19})"
_UP_TO_VENUE = rf"^{_TELLING}.*?(?:[a-z\d)?!](?:[.?!] {_UPPER}|, {_UPPER}{_LETTER})|[A-Z]{{2}}[.,?!] [A-Z][a-z])"
_NO_TITLE = (
    r"^(?:pp?\.|[PV]\d|https?:|www\.|(?i:\[?no title|ibid\b|op\. cit|undefined$|(?:last )?accessed\b"
    r"|retrieved (?:from|on|\w+ \d|\d)|available (?:online|at|from)\b|in \w+ with english)).*"
)
# Physics and chemistry cite without titles: `Hale E., Phys. Rev. B, 93, (2016)`.
_JOURNAL = r'[A-Z][^\s\d,"]*(?: (?:[^\s\d,"a-z][^\s\d,"]*|of|and|the|in|for|on|de|und?))*"?'
_AFTER_VOLUME = rf"(?: \([^()]*\)|, [^,]{{1,12}})?(?:, pp?\. |, \({_YEAR}\)|\. ,|$)"
_ONLY_A_JOURNAL = rf"^{_JOURNAL}, \d{{1,4}}{_AFTER_VOLUME}"
_FIRST_NAME = rf"^(?:{_SURNAME}{_SUFFIX},? {_INITIALS}|{_INITIALS} ?{_SURNAME}){_SUFFIX}{_AND}"

# Most certain first: titles, venues and page numbers can look like years too.
_YEAR_PLACES = (
    rf", \({_YEAR}\)$",
    rf"\({_YEAR}[a-z]?[),]",
    rf"[.,] {_YEAR}[a-z]?(?:[.,;: ]|$)",
    rf"[ (]{_YEAR}(?:[.,;:)]|$)",
    _YEAR,
)
_LOCATOR = (
    r", V\d+, P[A-Z]?\d+"  # Web of Science
    r"|, \d+(?: \([^()]*\)|, [^,]{1,12})?, pp?\. [A-Z]?\d+"  # Scopus
    r"|, vol\. \d+(?:, no\. [^,]+)?, pp?\. \d+"  # IEEE
    r"|[;,] ?\d+ ?\([^()]*\)[:,] ?\d+"  # Vancouver, APA
)

_CAPITAL = r"[^\W\d_a-z]"
_A_NAME = rf"(?:[^\W\d_][\w'’-]*,? ){{1,4}}(?:(?:{_CAPITAL}[a-z]?\.[ -]*)+{_CAPITAL}?|{_CAPITAL}{{1,3}})(?:,? Jr\.)?"
_ONLY_A_NAME = re.compile(rf"{_A_NAME}|(?:[^\W\d_]+[ '’-]){{0,2}}[^\W\d_]+,(?: {_CAPITAL}[\w.'’-]*){{1,3}}")
_STARTS_WITH_NAME = re.compile(rf"{_A_NAME}(?:[,.;:]| [(&]| and )|[(\[]?\d|{_CAPITAL}\.|undefined|https?:|doi\b")
_STARTS_LIKE_NAMES = re.compile(rf'{_STARTS_WITH_NAME.pattern}|.*(?:{_YEAR}\)?\. |[.,] ["“‘])')
_STARTS_WITH_FULL_NAME = re.compile(rf"(?:[\w'’-]+ ){{0,2}}[\w'’-]+,(?: {_CAPITAL}[\w.'’-]+){{1,3}}, ")
_LONGEST_NAME, _LONGEST_CITATION = 60, 2000
# A semicolon before a number is inside a reference, as in `2001;12(3)` and in old DOIs.
_BETWEEN = re.compile(r"[|\n]|;(?! ?\d+(?:[-(:,]| \(|\.?$|\. ?[;|\n])| ?\d+\.\d+(?![\d.]*/))")
# Older Scopus exports leave out the separator after a publisher: `…, SpringerHale, E., Title (2001)`.
_RUN_ON = re.compile(rf"(?:(?<=[a-z]{{4}})|(?<=\d))(?=[A-Z][a-z]+, (?:[A-Z]\.-?)+,.{{0,500}}\({_YEAR}\))")
_BRACKETED_YEAR = re.compile(rf" \({_YEAR}\)")

_PLAIN = dict(zip("‘’`´“”„«»‐‑–—−łŁøØđĐıðÐ", '\'\'\'\'"""""-----lLoOdDidD', strict=True))
_PLAIN |= {"ß": "ss", "æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe"}
_COMMONEST = "\n–“”‘’"  # Arrow replaces these, so that few texts are left for Python
_NOT_ASCII = re.compile(r"([^\x00-\x7f])")


def split_citations(cell: str) -> list[str]:
    """The references in a cell. Semicolons part them, but also a reference's authors and the halves of a title.

    >>> split_citations("Hale E.; Irwin F., Waves; a count, (2001); Lund J., Salt, (1999)")
    ['Hale E.; Irwin F., Waves; a count, (2001)', 'Lund J., Salt, (1999)']
    """
    citations: list[str] = []
    wants_title = False
    for piece in filter(None, map(str.strip, _BETWEEN.split(cell))):
        is_name = len(piece) < _LONGEST_NAME and bool(_ONLY_A_NAME.fullmatch(piece))
        if wants_title or (citations and not is_name and _continues(citations[-1], piece)):
            citations[-1] += f"; {piece}"
        else:
            citations.append(piece)
        wants_title = is_name
    return [single for citation in citations for single in _parted(citation)]


def _continues(citation: str, piece: str) -> bool:
    """Whether a piece is the rest of a title or a venue that was cut at a semicolon."""
    is_open = citation[-1].isalpha() and len(citation) < _LONGEST_CITATION
    if not is_open or " " not in piece or _STARTS_WITH_NAME.match(piece) or citation == "undefined":
        return False
    if _STARTS_WITH_FULL_NAME.match(citation) and _STARTS_WITH_FULL_NAME.match(piece):  # Hale, Edward, Waves
        return False
    has_second_year = _BRACKETED_YEAR.search(citation) and _BRACKETED_YEAR.search(piece)
    return not has_second_year and (piece[0].islower() or bool(_STARTS_LIKE_NAMES.match(citation)))


def _parted(citation: str) -> Iterator[str]:
    start = 0
    while (year := _BRACKETED_YEAR.search(citation, start)) and (joint := _RUN_ON.search(citation, year.end())):
        yield citation[start : joint.start()]
        start = joint.start()
    yield citation[start:]


def parse_citations(texts: pa.Array) -> pa.Table:
    """What each text says of its work, as the source table `citations`. What it does not say is null.

    `title` is a guess, good for telling works apart. A text with neither title nor DOI describes no work.
    """
    if not len(texts):
        return SOURCE_TABLES["citations"].empty_table()
    return pa.concat_tables(map_in_threads(lambda rows: _parse(texts[rows]), even_batches(len(texts))))


def even_batches(rows: int) -> list[slice]:
    """As many for each thread, and as few as memory likes: Arrow compiles each pattern again for each batch."""
    threads = thread_count() if rows > _SMALL_BATCH else 1
    ends = np.linspace(0, rows, threads * (rows // (threads * _LARGE_BATCH) + 1) + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(ends)]


def _parse(texts: pa.Array) -> pa.Table:
    plain = _without(unaccented(texts), _NUMBERING)
    plain = pc.binary_join_element_wise(
        pc.ascii_upper(pc.utf8_slice_codeunits(plain, 0, 1)), pc.utf8_slice_codeunits(plain, 1), ""
    )  # as in `de Vries`
    authors, rest = _cut(plain, [f"^(?:{form})" for form in _AUTHORS])
    has_authors = authors.is_valid()
    rest = _without(rest, _BEFORE_TITLE)
    title = _titles(rest, has_authors)
    is_untitled = pc.and_(has_authors, pc.match_substring_regex(rest, _ONLY_A_JOURNAL))
    volumes = _without(rest.filter(is_untitled), r"^\D+")
    nothing = pa.nulls(len(texts), pa.string())
    has_link = pc.match_substring(plain, "/")  # few do, and their numbers are no years
    unlinked = _without(plain.filter(has_link), r"(?:https?:|10\.\d{4})\S*")
    year, _ = _cut(pc.replace_with_mask(plain, has_link, unlinked), _YEAR_PLACES)
    # With neither authors nor a year, a word or two is more likely a publisher or a town.
    is_described = pc.or_(has_authors, year.is_valid())
    is_title = pc.and_(
        pc.or_(is_described, pc.match_substring_regex(title, r" \S+ \S")),
        pc.match_substring_regex(_without(title, _NO_TITLE), _LETTER * 3),
    )
    return pa.table(
        {
            "text": texts,
            "surname": surnames(authors),
            "year": _without(year, r"\D+").cast(pa.int32()),
            "title": pc.if_else(is_title, title, None),
            "locator": _locators(plain),
            "doi": pc.replace_with_mask(nothing, has_link, _dois(texts.filter(has_link))),
            "volume": pc.replace_with_mask(nothing, is_untitled, _without(volumes, r"\D.*")),
            "byline": pc.replace_with_mask(nothing, is_untitled, _cited_bylines(authors.filter(is_untitled))),
        }
    )


def _cited_bylines(authors: pa.Array) -> pa.Array:
    first, others = _cut(_without(authors, f"{_OTHERS}.*"), [_FIRST_NAME])
    return bylines(authors, pc.if_else(first.is_valid(), others, ""))


def bylines(first: pa.Array, second: pa.Array) -> pa.Array:
    """What tells namesakes apart: the first author's initial, and the second author's surname if there is one."""
    surname_first = rf"^(?:{_WORD} )*?{_WORD}(?:, | )({_UPPER})(?:[.-]|[A-Z]{{0,2}}(?:[, ]|$)).*|^[^,.]+, ({_UPPER}).*"
    initials = pc.utf8_slice_codeunits(pc.replace_substring_regex(first, surname_first, r"\1\2"), 0, 1)
    return pc.binary_join_element_wise(pc.utf8_lower(initials), surnames(second).fill_null(""), " ")


def unaccented(texts: pa.Array) -> pa.Array:
    """Without accents, and with plain quotes and dashes, on one line."""
    for mark in _COMMONEST:
        texts = pc.replace_substring(texts, mark, _PLAIN.get(mark, " "))
    is_odd = pc.invert(pc.string_is_ascii(texts)).fill_null(False)
    pieces = _NOT_ASCII.split("\n".join(texts.filter(is_odd).to_pylist()))
    pieces[1::2] = map(_fold, pieces[1::2])
    return pc.replace_with_mask(texts, is_odd, pa.array("".join(pieces).split("\n"), texts.type))


@cache
def _fold(character: str) -> str:
    parts = unicodedata.normalize("NFKD", _PLAIN.get(character, character))
    return "".join(_PLAIN.get(part, part) for part in parts if not unicodedata.combining(part))


def surnames(names: pa.Array) -> pa.Array:
    """The last word of the first surname, in lower case: styles disagree on what comes before it."""
    first = _without(_without(names, rf"^{_INITIALS} ?"), r"(?:[,;:(]| (?:and|AND|&|[Ee]t) ).*")
    surname = _without(first, rf"(?: ?{_INITIALS}[A-Z]?| [A-Z]{{1,3}}\.?| Jr\.?| \d+|[ .\"])+$")
    surname = pc.utf8_lower(_without(surname, r"^.*[ .'-]"))
    return pc.if_else(pc.equal(surname, ""), None, surname)


def _titles(rest: pa.Array, has_authors: pa.Array) -> pa.Array:
    """Where no authors were recognised, the text may start with them and a year, so it is not cut short."""
    is_anonymous = pc.invert(has_authors)
    rest = pc.replace_with_mask(rest, is_anonymous, _without(rest.filter(is_anonymous), rf"[.,]? \(?{_YEAR}\b\)?"))
    title = _without(rest, f"(?:{_AFTER_TITLE}).*")
    shorter = _without(_first(title, _UP_TO_VENUE), r"[.,?!] \S+$")
    return pc.if_else(pc.and_(has_authors, shorter.is_valid()), shorter, title)


def _locators(texts: pa.Array) -> pa.Array:
    """The volume and the first page, as `12:101`."""
    found = _without(_first(texts, _LOCATOR), r"^\D+")
    return pc.replace_substring_regex(found, r"\D(?:.*\D)?", ":")


def _dois(texts: pa.Array) -> pa.Array:
    found = pc.replace_substring_regex(_first(texts, r"\b10\.\d{4,9}(?:/|%2[Ff])\S+"), "%2[Ff]", "/")
    found = _without(found, r"""[.,;:"'\]]+$|[?&]\w+=.*|/(?:full|abstract|pdf)\.?$""")
    is_balanced = pc.equal(pc.count_substring(found, "("), pc.count_substring(found, ")"))
    return pc.utf8_lower(pc.if_else(is_balanced, found, _without(found, r"\.?\)$")))


def _without(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.replace_substring_regex(texts, pattern, "")


def _first(texts: pa.Array, pattern: str) -> pa.Array:
    return _cut(texts, [pattern])[0]


def _cut(texts: pa.Array, patterns: Sequence[str]) -> tuple[pa.Array, pa.Array]:
    """In each text, the first match of the first pattern that has one, or null; and the text after it, or all of it."""
    found, rest = pa.nulls(len(texts), pa.string()), texts
    for pattern in patterns:
        is_open = found.is_null()
        if pc.any(is_open).as_py():
            # Marking the match is several times as fast as `extract_regex`.
            marked = pc.replace_substring_regex(texts.filter(is_open), pattern, "\n\\0\n")
            parts = pc.split_pattern(marked, "\n", max_splits=2)
            last = parts.offsets.to_numpy()[1:] - 1
            is_missed = pc.list_value_length(parts).to_numpy() == 1
            found = pc.replace_with_mask(found, is_open, parts.values.take(pa.array(last - 1, mask=is_missed)))
            rest = pc.replace_with_mask(rest, is_open, parts.values.take(last))
    return found, rest
