"""Users' own paths: any product of relations and their transposes, a column each.

A path leads from authors to papers, as `R C.T C` does, and has up to 16 factors. Each factor is a symbol of the
[Relations]. Paths that start alike share that part of the work, and every product gets [Pruning].

A normalisation divides each entry of a factor by its degrees. It is `row`, `column`, `sym`, `none`, or the two powers
of the row's and the column's degree, such as `0.5,0`. A factor may name its own after a colon, as in `R.T:column`.
"""

from typing import Self

from pydantic import Field, model_validator

from citehop.engine.sparse.paths import Factor, input_of, parse_path, path_producer
from citehop.schemas.config import Config
from citehop.schemas.view import View, selective_view


class PathParams(Config):
    path: str
    """The path."""
    normalisation: str | None = None
    """Its own normalisation, in place of the view's."""
    top_k: int | None = Field(default=None, ge=0)
    """Its own pruning, in place of the view's."""


class Params(Config):
    paths: dict[str, PathParams | str] = Field(min_length=1, max_length=256)
    """For each column's name, a path or a table."""
    normalisation: str = "row"
    """The normalisation of every factor that names none."""
    top_k: int = Field(default=1500, ge=0, lt=2**31)
    """How many of a row's largest entries each product keeps. 0 keeps all."""

    def parsed(self) -> dict[str, tuple[Factor, ...]]:
        spelt_out = {name: PathParams(path=own) if isinstance(own, str) else own for name, own in self.paths.items()}
        return {
            name: parse_path(
                own.path,
                own.normalisation or self.normalisation,
                self.top_k if own.top_k is None else own.top_k,
                declared=True,
            )
            for name, own in spelt_out.items()
        }

    @model_validator(mode="after")
    def _paths_are_well_typed(self) -> Self:
        self.parsed()
        return self


def declare(name: str, params: Params) -> View:
    paths = params.parsed()
    return selective_view(
        name,
        {column: _describe(path) for column, path in paths.items()},
        lambda context, wanted: path_producer(context.graph, {column: paths[column] for column in wanted}),
        paths,
        uses=tuple(sorted({input_of(factor.symbol) for path in paths.values() for factor in path})),
        paths=tuple(tuple(factor.symbol for factor in path) for path in paths.values()),
    )


def _describe(path: tuple[Factor, ...]) -> str:
    pruning = f"pruned to the top {path[-1].top_k:,}" if path[-1].top_k else "unpruned"
    return f"The path {' · '.join(f'{factor.symbol}:{factor.normalisation}' for factor in path)}, {pruning}"
