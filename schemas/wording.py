"""Messages in the caller's terms: flags on the command line, keywords in Python, and parameters over HTTP.

A message is written once, for the command line, with a whole command in backticks. For a caller in Python:

    --positive-rate           `positive_rate`
    --protocol random         `protocol="random"`
    --paper-column            `columns={"paper": ...}`
    `citehop drop pairs test` `citehop.drop("pairs", "test")`

Messages also quote users' text, which may look like a flag and must stay as it is. An f-string does not remember which
of its parts were literal, but its source does. So, as with gettext, the source's strings are the catalogue: a flag is
reworded only where it stands in the literal part of one of citehop's own sentences.
"""

import ast
import json
import linecache
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

# The word after a flag is its value if it is one of these, or a placeholder. Otherwise it is prose.
_VALUES = ("bfmr", "bfmr_loose", "cp1252", "cuda", "none", "random", "ray", "rows", "tfidf", "year")
_PLACEHOLDER = r"(?:AUTHOR|DIR|FILE|MODEL|NAME|PAPER|SET|SQL|TEXT|VERSION|YEAR)(?:\.\.\.)?"
_COMMAND = r"`(?P<verb>citehop [a-z]+)(?P<words>[^`]*)`"
_FLAG = rf"(?<![\w-])(?P<flag>--[a-z][a-z0-9-]*)(?: (?P<value>(?:{'|'.join(_VALUES)}|{_PLACEHOLDER})(?!\w)))?"
TERM = re.compile(f"{_COMMAND}|{_FLAG}")

# Any other flag is its keyword with dashes.
_SWITCHES = (
    "--all",
    "--allow-unknown",
    "--header",
    "--one-kind",
    "--replace",
    "--retrain",
    "--stale",
    "--supersede",
    "--training",
)
_IN_PYTHON = {
    **{flag: f"{flag[2:].replace('-', '_')}=True" for flag in _SWITCHES},
    "--no-header": "header=False",
    "--two-kinds": "one_kind=False",
    "--set": "overrides",
    "--memory": "citehop.memory_budget()",
    "citehop restore --list": 'citehop.sql("FROM versions")',
    "citehop pairs add NAME FILE": "citehop.add_pairs(NAME, FILE)",
}

_BLANK = "{}"  # where a sentence takes a value
_OTHER_BLANKS = re.compile(r"%[.\d]*[sdfr]|\{[\w!:,.]+\}")  # those of the logger and of `str.format`
_PUT_TOGETHER = re.compile(r"(--[\w-]*|`citehop )[{%]")  # a flag or verb with a blank, as in f"--{role}-column"
_FEWEST_WORDS = 3  # besides its flags; a shorter string could well be a user's text too

_command_line: list[str] | None = None  # the words of the running command. It is global so that threads see it.
_is_request = ContextVar("is_request", default=False)


@contextmanager
def on_command_line(words: Iterable[str] | None) -> Iterator[None]:
    """Within this, messages stay as they are written. With None, they name keywords again."""
    global _command_line
    before, _command_line = _command_line, None if words is None else list(words)
    try:
        yield
    finally:
        _command_line = before


@contextmanager
def over_http() -> Iterator[None]:
    """Within this, a flag becomes a request's parameter. Commands stay, for whoever runs the server."""
    token = _is_request.set(True)
    try:
        yield
    finally:
        _is_request.reset(token)


def in_callers_terms(message: str) -> str:
    """The message with citehop's own flags and commands reworded, unless the caller is the command line."""
    if _command_line is not None and not _is_request.get():
        return message
    return TERM.sub(lambda term: _reworded(term) if _is_our_own(term) else term[0], message)


def worded(flags: str) -> str:
    """A flag that is put into a sentence from outside, in the caller's terms. This is never for users' text."""
    return TERM.sub(_reworded, flags)


def as_given(keyword: str) -> str:
    """A setting's flag if it was given on the command line. Otherwise it came by its name, in Python or a file."""
    flag = "--" + keyword.replace("_", "-")
    return flag if any(word.partition("=")[0] == flag for word in _command_line or ()) else keyword


def _reworded(term: re.Match[str]) -> str:
    if _is_request.get():
        return _in_request(term)
    return term[0] if _command_line is not None else _in_python(term)


def _in_request(term: re.Match[str]) -> str:
    if not term["flag"]:
        return term[0]
    name = term["flag"][2:].replace("-", "_")
    value = "true" if term["flag"] in _SWITCHES else (term["value"] or "").removesuffix("...")
    return f"`{name}={value}`" if value else f"`{name}`"


def _in_python(term: re.Match[str]) -> str:
    if term["flag"]:
        return f"`{_keyword(term['flag'], term['value'])}`"
    return f"`{_call(term['verb'], term['words'])}`"


def _keyword(flag: str, value: str | None) -> str:
    if flag in _IN_PYTHON:
        return _IN_PYTHON[flag]
    name = flag[2:].replace("-", "_")
    if name.endswith("_column"):
        return f'columns={{"{name.removesuffix("_column")}": {_literal(value) if value else "..."}}}'
    return f"{name}={_literal(value)}" if value else name


def _call(verb: str, rest: str) -> str:
    if verb + rest in _IN_PYTHON:
        return _IN_PYTHON[verb + rest]
    words = [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|(\S+)', rest)]
    arguments = []
    while words:
        word = words.pop(0)
        if not word.startswith("--"):
            arguments.append(_literal(word))
        else:
            has_value = word not in _IN_PYTHON and bool(words)
            arguments.append(_keyword(word, words.pop(0) if has_value else None))
    return f"{verb.replace(' ', '.')}({', '.join(arguments)})"


def _literal(word: str) -> str:
    if re.fullmatch(_PLACEHOLDER, word):
        return f"[{word.removesuffix('...')}, ...]" if word.endswith("...") else word
    return json.dumps(word, ensure_ascii=False)


def _is_our_own(term: re.Match[str]) -> bool:
    """Whether the term starts in the literal part of a sentence of citehop's that the message holds."""
    start = term["flag"] or term["verb"]
    for file in _loaded_files():
        source = "".join(linecache.getlines(file))
        if start not in source and not _PUT_TOGETHER.search(source):  # which spares parsing nearly every file
            continue
        for sentence in _sentences(source):
            for found in sentence.finditer(term.string):
                if any(first <= term.start() < end for first, end in found.regs[1:]):
                    return True
    return False


def _loaded_files() -> list[str]:
    modules = sys.modules.copy()  # another thread may be importing
    files = (getattr(modules[name], "__file__", None) for name in modules if name.startswith("citehop."))
    return [file for file in files if file and file != __file__]


@cache
def _sentences(source: str) -> list[re.Pattern[str]]:
    """A pattern for each sentence that names a flag or command, with a group for each of its literal parts."""
    patterns = []
    for template in templates(ast.parse(source)):
        if is_sentence(template):
            parts = [f"({re.escape(part)})" for part in template.split(_BLANK) if part]
            patterns.append(re.compile(".*?".join(parts), re.DOTALL))
    return patterns


def templates(code: ast.AST) -> Iterator[str]:
    """The strings in this code that name a flag or command, with `{}` for each value that is filled in."""
    if isinstance(code, ast.Expr) and isinstance(code.value, ast.Constant):
        return  # a docstring
    text = ""
    if isinstance(code, ast.Constant) and isinstance(code.value, str):
        text = code.value
    children = list(ast.iter_child_nodes(code))
    if isinstance(code, ast.JoinedStr):
        text = "".join(str(part.value) if isinstance(part, ast.Constant) else _BLANK for part in code.values)
        children = [part for part in code.values if not isinstance(part, ast.Constant)]
    if TERM.search(text.replace(_BLANK, "x")):
        yield _OTHER_BLANKS.sub(_BLANK, text).replace("%%", "%")
    for child in children:
        yield from templates(child)


def is_sentence(template: str) -> bool:
    without_flags = re.sub(_FLAG, "", template.replace(f"--{_BLANK}", "--x"))
    return len(re.findall(r"\w+", without_flags)) >= _FEWEST_WORDS
