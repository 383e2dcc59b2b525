"""What a request may say, with its limits, and the shapes of the answers. The OpenAPI description is made of these."""

import json
from contextlib import suppress
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from citehop.jobs.lists.training import DEFAULT_NAME

MAX_AUTHORS = 100
MAX_PAIRS = 10_000
MAX_TOP = 1000
MAX_LIKED = 1000

Name = Annotated[str, StringConstraints(min_length=1, max_length=1000)]
Id = str | int
_ONE_OR_MANY = BeforeValidator(lambda given: given if isinstance(given, list) else [given])
_Year = Annotated[int, Field(ge=-9999, le=9999)]


def _json_object(text: str) -> str:
    with suppress(ValueError):
        if isinstance(orjson.loads(text), dict):
            return text
    raise ValueError('give a JSON object, such as {"venue": "EMNLP", "year": {"gt": 2005}}. SQL is not taken')


_AS_TEXT = BeforeValidator(lambda given: json.dumps(given) if isinstance(given, dict) else given)  # in a POST's body
JsonWhere = Annotated[str, StringConstraints(max_length=10_000), _AS_TEXT, AfterValidator(_json_object)]


class Request(BaseModel):
    # A misspelt parameter would otherwise be passed over in silence.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class ListOptions(Request):
    top: int = Field(default=10, ge=1, le=MAX_TOP, description="Papers in each list.")
    since: _Year | None = Field(default=None, description="Only papers of this year or later.")
    until: _Year | None = Field(default=None, description="Only papers of this year or earlier.")
    where: JsonWhere | None = Field(
        default=None,
        description="Only papers with these attributes, as a JSON object. Each has a value, a list of values, "
        "or an object with `gt`, `gte`, `lt`, `lte` or `not`.",
    )
    exclude: list[Name] = Field(
        default=[], max_length=MAX_LIKED, description="A paper to leave out. It may be repeated."
    )

    @property
    def filters(self) -> dict[str, Any]:
        """As keywords of a recommender. A mapping is never read as SQL, nor a list as a file's name."""
        where = None if self.where is None else orjson.loads(self.where)
        return {"since": self.since, "until": self.until, "where": where, "exclude": self.exclude or None}


class ListRequest(ListOptions):
    author: list[Name] = Field(default=[], max_length=MAX_AUTHORS, description="An id or a name. It may be repeated.")
    like: list[Name] = Field(default=[], max_length=MAX_LIKED, description="Papers liked, or just read by the author.")
    model: Name = Field(default=DEFAULT_NAME, description="A recommender, as NAME or NAME@N.")
    allow_unknown: bool = Field(
        default=False, description="An author who is not in the data gets the most-read papers."
    )


class PairsRequest(Request):
    author: Annotated[list[Name], _ONE_OR_MANY] = Field(
        min_length=1, max_length=MAX_PAIRS, description="Ids or names: one for each paper, or one for all."
    )
    paper: Annotated[list[Name], _ONE_OR_MANY] = Field(
        min_length=1, max_length=MAX_PAIRS, description="Ids, DOIs or titles: one for each author, or one for all."
    )
    time: Name | None = Field(default=None, description="A number, year or date. The graph is what came before it.")
    allow_unknown: bool = Field(default=False, description="Ids that the data lacks are cold starts, not errors.")


class FeaturesRequest(PairsRequest):
    set: Annotated[list[Name], _ONE_OR_MANY] = Field(
        min_length=1, max_length=100, description="Feature sets, views, or columns as VIEW.COLUMN."
    )


class ScoreRequest(PairsRequest):
    model: Name | None = Field(default=None, description="NAME or NAME@N. By default `default`, or else the newest.")


class WhyRequest(Request):
    author: Name = Field(description="An id or a name.")
    paper: Name = Field(description="An id, DOI or title.")
    model: Name | None = Field(default=None, description="NAME or NAME@N. By default `default`, or else the newest.")
    time: Name | None = Field(default=None, description="A number, year or date. The graph is what came before it.")
    paths: int = Field(default=5, ge=0, le=100, description="How many paths to show.")


class Answer(BaseModel):
    version: str = Field(description="It changes whenever the data or a model does.")


class ListRow(BaseModel):
    author: Id | None  # the author's id; null for a new reader
    rank: int  # the place in the list, from 1
    paper: Id  # the paper's id
    score: float  # higher is better; it is no probability
    title: str | None  # null where the data has none
    year: int | None  # likewise
    doi: str | None  # likewise
    reason: str  # why the paper is listed, in words


class Lists(Answer):
    model: str | None = Field(description="NAME@N; null if none is trained for `like`, and retrieval gave the order.")
    rows: list[ListRow]


class PairRow(BaseModel):
    author: Id  # the author's id
    paper: Id  # the paper's id
    known: bool = Field(description="The pair is a read already, and its features say so. Do not train on it.")


class FeatureRow(PairRow):
    features: dict[str, float | None]  # the values, by column


class Features(Answer):
    rows: list[FeatureRow]


class ScoreRow(PairRow):
    score: float  # the model's score


class Scores(Answer):
    model: str  # NAME@N
    rows: list[ScoreRow]


class Why(Answer):
    """A recommender or ranker adds the pair's `rank` among its `candidates`."""

    model_config = ConfigDict(extra="allow")
    model: str  # NAME@N
    author: str  # the author that was found
    paper: str  # the paper that was found
    score: float | None  # the pair's score
    known: bool  # whether the pair is a read already
    base: float | None  # the log-odds before any feature counts
    log_odds: float | None  # `base` plus all contributions
    views: list[dict[str, Any]]  # the contribution of each view
    columns: list[dict[str, Any]]  # the value and contribution of each column
    paths: list[dict[str, Any]]  # the strongest paths between the two


class Health(Answer):
    status: str = Field(description="`ok`, or `stale` if a newer version of the store could not be loaded.")
    problem: str | None  # why the newer version could not be loaded
    models: list[str]  # the models in use, as NAME@N
    untrained: list[str] = Field(description="The models for newcomers that the store lacks. A fixed rule stands in.")
    unserved: dict[str, str] = Field(description="Each model that cannot answer, and why.")


class Refusal(BaseModel):
    error: str
