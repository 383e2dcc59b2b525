"""Attributes that are no amounts, as features: as categories, and as shares of the author's reads.

Letter case does not matter to either.

- A share, such as `venue_read_share`, is the share of the author's distinct reads that have the paper's value. For a
  list it is the largest share of any entry. It is NULL if the paper has no value or the author no reads.
- A category, such as `paper_venue__category`, is a 24-bit hash of the value, which no later ingest changes.

A column of any view is trained as categories if its name ends in `__category`. A model knows the 1,024 commonest of its
training rows, and takes any other for missing. Such trees are scored by LightGBM, which is slower than citehop's own
kernel, and the networks of `rank` ignore the column. To score them with LightGBM alone, give it a pandas frame in which
these columns have the type `category`.
"""

from collections.abc import Callable, Collection
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator

from citehop.models.categories import SUFFIX, hashed
from citehop.models.shares import Shares
from citehop.schemas.config import Config
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Block, Graph, is_attribute
from citehop.schemas.view import Context, Producer, View, selective_view

Column = Callable[[Block], np.ndarray]

# A bare name is an attribute of the papers.
_Name = Annotated[str, AfterValidator(lambda name: name.lower() if is_attribute(name) else f"paper.{name.lower()}")]


class Params(Config):
    categories: tuple[_Name, ...] = ()
    """Attributes to use as categories, such as `paper.venue` or `author.country`."""
    shares: tuple[_Name, ...] = ()
    """Attributes of papers whose share of the author's reads is wanted."""


def declare(name: str, params: Params) -> View:
    if of_authors := [attribute for attribute in params.shares if attribute.startswith("author.")]:
        raise ConfigError(f"View {name!r}: shares are of papers' attributes, and {of_authors[0]} is the authors'.")
    categories = {attribute.replace(".", "_") + SUFFIX: attribute for attribute in params.categories}
    shares = {f"{attribute.removeprefix('paper.')}_read_share": attribute for attribute in params.shares}
    columns = {column: f"{attribute} as a category" for column, attribute in categories.items()}
    columns |= {column: f"Share of the author's reads with this {attribute}" for column, attribute in shares.items()}

    def prepare_some(context: Context, wanted: Collection[str]) -> Producer:
        graph, made = context.graph, {}
        for column in wanted:
            if column in categories:
                made[column] = _category(name, graph, categories[column])
            else:
                made[column] = Shares(graph.reads, graph.attributes[shares[column]].cells)
        return lambda block: {column: compute(block) for column, compute in made.items()}

    uses = tuple(dict.fromkeys([*params.categories, *params.shares, *(["reads"] if shares else [])]))
    return selective_view(name, columns, prepare_some, params, uses=uses)


def _category(view: str, graph: Graph, attribute: str) -> Column:
    cells = graph.attributes[attribute].cells
    if pa.types.is_list(cells.type):
        raise ConfigError(f"View {view!r}: {attribute} holds lists, and a category is one value. Put it under shares.")
    coded = pc.utf8_lower(cells.cast(pa.string())).dictionary_encode()
    hashes = np.r_[hashed(coded.dictionary.to_pylist()), np.nan]
    by_index, side = hashes[coded.indices.fill_null(-1).to_numpy()], attribute.partition(".")[0]
    return lambda block: by_index[getattr(block, side)]
