"""How a relation to a new kind of node is declared: the table `[relations.SYMBOL]` of a recipe.

## Relations

| symbol | leads from → to |
|---|---|
| `R` | author → paper that they read or cited |
| `C` | citing paper → cited paper. `C.und` goes both ways |
| `S` | author → co-author, both ways |
| `W` | author → paper that they wrote |
| `V`, `K` | paper → its venue, its keywords, where papers have the attributes `venue` and `keywords` |
| `I` | author → the `institutions` of the papers that they wrote |

`.T` turns any of them round. `S+I` and `C.und+I` let a step also stay where it is. In paths, the first four count a
repeated edge once, and `C` and `S` have no loops.

Your own relation has a symbol that starts with a capital. It may take the place of `V`, `K` or `I`, but not of the
first four. It is part of the dataset, and each ingest builds it again.

- In an edge list, these names need no mention: `paper`, `author` or `id`; the kind of node; `weight`, `count`, `score`
  or `relevance`; and `time`, `date`, `year` or `since`.
- Letter case does not tell nodes apart, and SQL shows each in its commonest spelling. A missing value gives no edge,
  and neither does the weight 0.
- Weights of repeated rows add up, and a normalisation divides by sums of weights. Without weights, a repeated edge
  counts once.
- An edge list adds no authors or papers. Rows with unknown ids wait until those are ingested.
- An edit to its table or its edge list makes stale the views that use it. `features(…)` in SQL, `recommend` and the
  server follow it at once, and the table `relation_SYMBOL` with the next job that writes. After an edit to a relation
  that was given in Python, call `define` again.
- Only `drop relation` removes it; deleting its TOML table does not. An edge list also leaves with the graph that it
  described, as on `ingest --replace` or a `run` of other data, and `define` reads it again.
"""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from citehop.schemas.config import Config
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import SIDES, is_symbol

_BUILT_IN_SYMBOLS = ("R", "C", "S", "W")
_NO_KINDS = (*SIDES, *(f"{side}s" for side in SIDES), "weight", "time")

Role = Literal["from", "to", "weight", "time"]


class RelationSettings(Config):
    """Its edges come from an `attribute` of the authors or papers, or from the edge list `file`."""

    source: Literal["author", "paper"] = Field(alias="from")
    """The side that the edges start from."""
    kind: str = Field(alias="to", pattern=r"^[^\W\d][\w -]*$", max_length=100)
    """The kind of node that they lead to, such as `tag`. Relations to one kind share its nodes."""
    attribute: str | None = None
    """A column of `papers` or `authors` that gives the edges. Each entry of a list is an edge."""
    file: Any = None
    """Or an edge list, which names authors and papers by id, name, DOI or title. From Python it may be a table."""
    through: Literal["wrote", "reads"] | None = None
    """The attribute or the list describes papers, and an author has the nodes of those that they wrote or read."""
    list_separator: str | None = Field(default=None, min_length=1)
    """What separates several nodes in one cell."""
    trusted: bool = False
    """Skip the check that the edges were not made from the reads."""
    columns: dict[Role, str | int] = Field(default_factory=dict)
    """The edge list's columns `from`, `to`, `weight` and `time`, each by name or by number from 1."""
    header: bool | None = None
    """Whether the first row of the edge list holds column names."""
    separator: str | None = None
    """What separates its cells."""
    encoding: str | None = None
    """Its encoding."""

    @classmethod
    def of(cls, symbol: str, settings: Mapping[str, Any]) -> Self:
        if not is_symbol(symbol) or symbol in _BUILT_IN_SYMBOLS:
            raise ConfigError(
                f"A relation cannot have the symbol {symbol!r}. Start with a capital, go on with letters, digits "
                f"or _, and avoid {', '.join(_BUILT_IN_SYMBOLS)}."
            )
        return cls.parse(settings, f"Relation {symbol}")

    @property
    def described(self) -> str:
        """The side whose ids the attribute or the edge list has."""
        return "paper" if self.through else self.source

    @property
    def node_kind(self) -> str:
        return self.kind.lower()

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if (self.attribute is None) == (self.file is None):
            raise ValueError("give either an attribute or a file")
        if self.node_kind in _NO_KINDS:
            raise ValueError(f"`to` names a new kind of node, such as venue or tag, and cannot be {self.kind!r}")
        if self.through and self.source != "author":
            raise ValueError("only a relation from authors can go through their papers")
        return self
