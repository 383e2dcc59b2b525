"""What `manifest.json` holds. A file is named by its path within the store, which ends in a hash of its bytes."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from citehop.schemas.config import fingerprint
from citehop.schemas.errors import NotFoundError
from citehop.schemas.graph import GRAPH_INPUTS, RELATIONS, is_attribute, is_symbol
from citehop.schemas.relations import RelationSettings

FORMAT = 2
# Raise these with any fix that changes what comes out, so that the next ingest does that step again.
READER_VERSION = 5  # from a file to a source or a pair set
BUILD_VERSION = 4  # from the sources to the dataset's tables
KEY_COLUMNS = ("author", "paper", "time", "query")
RESERVED_COLUMNS = (*KEY_COLUMNS, "row", "label", "weight")
MODEL_VERSION = re.compile(r"(?P<name>.+)@(?P<number>[0-9]+)")  # as users write it: NAME@3
_HIDING_VERSION = 2  # changes whenever a snapshot would hide other edges
_PERIODS_VERSION = 1  # changes whenever a timed row would see the graph as of another time


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Source(Record):
    """One ingested input, kept as tables so that the dataset can be built again without the original."""

    origin: str  # the absolute path that it was read from
    kind: str  # what it was read as
    digest: str  # of its bytes and the options that it was read with
    tables: dict[str, list[str]]
    columns: dict[str, str] = {}  # of a bibliography, role → the column read, so that later batches agree
    header: list[str] = []  # of another table, if options said how to read it; numbers stand for missing names
    column_options: dict[str, str] = {}  # those options, which a later batch with that header keeps
    file_hash: str = ""  # of its bytes alone
    rows: int | None = None  # edges, records or vectors
    reader_version: int = 1
    dated: bool = False  # its times were written as dates, and are kept as seconds since 1970


class StoredRelation(Record):
    """A declared relation: all that is needed to build its table again when the dataset changes."""

    source: str  # `author` or `paper`
    kind: str  # of the nodes that it leads to
    through: str | None = None
    attribute: str = ""  # the column that it is made of, or else:
    given: str = ""  # the file of its edge list as it was read, with the ids that the dataset lacks too
    origin: str = ""  # the absolute path of that edge list
    list_separator: str | None = None
    times: tuple[str, ...] = ()  # how its edges spell time, if they have any
    trusted: bool = False
    built_in: bool = False
    digest: str = ""  # of its settings and its edge list's bytes

    @classmethod
    def of(cls, settings: RelationSettings, **more: Any) -> Self:
        alike = {name: getattr(settings, name) for name in ("source", "through", "list_separator", "trusted")}
        return cls(kind=settings.node_kind, attribute=settings.attribute or "", **alike, **more)

    @property
    def described(self) -> str:
        """The side whose ids its table has."""
        return "paper" if self.through else self.source


class Dataset(Record):
    sources: list[Source] = []
    tables: dict[str, str] = {}  # authors, papers, the relations and content, where not empty
    rows: dict[str, int] = {}
    inputs: dict[str, str] = {}  # a hash of `ids` and of each graph input that the data has
    attributes: dict[str, str] = {}  # a hash of each column of `papers` and `authors`, as `paper.venue`
    derived: tuple[str, ...] = ()  # relations that follow from `wrote` and `cites`, beside any edges given as such
    relations: dict[str, StoredRelation] = {}  # the declared ones, by symbol; in `inputs` too if they have edges
    shared_ids: bool = False
    times: tuple[str, ...] | None = None  # how the edges spell time; None if that must be told from their values
    text_model: str = "tfidf"  # what turns titles and abstracts into content vectors
    text_space: dict[str, str] = {}  # the files of the fitted TF-IDF model, if that made the vectors
    is_folded: bool = False  # that model was fitted on other texts, and the new ones were folded into its space
    build_version: int = 1

    def source_files(self, table: str) -> list[str]:
        """The parts of one source table, from the oldest source to the latest."""
        return [file for source in self.sources for file in source.tables.get(table, ())]

    def table_of_given(self, relation: str) -> str:
        """The table of a relation's edges that were given as such, and not derived."""
        return given_table(relation) if relation in self.derived else relation

    @property
    def bags_of_words(self) -> list[str]:
        """The files of those that its sources brought."""
        return self.source_files("words")

    @property
    def is_tfidf(self) -> bool:
        """Whether its content vectors were fitted on its own words. Format 1 kept no `text_space` to tell by."""
        is_given = any("content" in source.tables for source in self.sources)
        return self.text_model == "tfidf" and "content" in self.tables and not is_given

    def has_own_text_space(self, snapshot: "Snapshot") -> bool:
        """Whether the snapshot may hide papers that those vectors were fitted on, so that they are fitted again."""
        hides_papers_with_pairs = "reads" in self.derived or "unrecorded" in self.tables
        return self.is_tfidf and (snapshot.before is not None or (bool(snapshot.without) and hides_papers_with_pairs))

    def attribute_hashes(self) -> dict[str, str]:
        """A dataset of format 1 has only the fixed columns, and the hash of its table stands for each."""
        if self.attributes or not self.tables:
            return self.attributes
        fixed = {"author": ["name"], "paper": ["title", "year", "doi", "abstract"]}
        return {f"{side}.{name}": content_hash(self.tables[f"{side}s"]) for side in fixed for name in fixed[side]}


class StoredMatrix(Record):
    """One relation of the whole graph as CSR arrays. They are current while `inputs` is."""

    inputs: str  # a hash of the ids and of the tables that it was made of
    arrays: dict[str, str]


class Snapshot(Record):
    """The graph as features may see it. With no field set, the whole of it."""

    without: tuple[str, ...] = ()  # pair sets whose pairs are hidden, whatever their labels
    group: tuple[int, int] | None = None  # (i, n): of the last of those sets, only group i of n is hidden
    before: float | None = None  # relations hold only edges strictly earlier than this; a year means its start
    events_before: float | None = None  # likewise the events, which point-in-time views cut again at each key
    by_row: bool = False  # a positive hides one repeat of its edge, not the edge; this leaks, by design

    @property
    def hides_edges(self) -> bool:
        return bool(self.without) or self.before is not None


class PairSet(Record):
    parts: list[str]  # rows as the user wrote them, sorted by key, one part per block of authors
    keys: str  # a hash of the distinct keys of every part
    key_columns: tuple[str, ...]
    columns: tuple[str, ...]
    rows: int
    distinct: int
    snapshot: Snapshot
    period: str | float | None = None  # what a timed row's time is rounded down to; by default the dataset decides
    origin: str = ""  # a hash of what it was read or drawn from
    file: str = ""  # the absolute path that it was read from
    drawn: bool = False  # made by citehop, which may draw it again

    @property
    def labelled(self) -> bool:
        return "label" in self.columns

    @property
    def has_periods(self) -> bool:
        """Whether each row sees the graph as of its own time. `snapshot.before` is then only the earliest of those."""
        return self.snapshot.before is not None and not self.drawn


class ViewRecord(Record):
    code: str  # a hash of the parameters and the code version
    columns: dict[str, str]
    uses: tuple[str, ...]
    needs: tuple[str, ...]
    depends: tuple[str, ...]
    files: dict[str, str] = {}  # each of the user's files that it reads → a hash of it, which is part of `code`


class KnownView(Record):
    """A view's declaration as citehop last worked it out. It holds while `stamp` does."""

    stamp: str  # a hash of the view's settings and of citehop's code
    goes_by_size: bool  # the numbers of authors and papers are part of the stamp too
    record: ViewRecord

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """It is replaced and never changed, and a job copies the manifest at each of its edits."""
        return self


class Features(Record):
    """One view of one pair set. Part i holds the distinct keys of the pair set's part i, in the same order."""

    fingerprint: str
    parts: list[str]
    columns: list[str] | None = None  # those that the parts hold, if that is not all of the view's


class Fitted(Record):
    """Arrays learned from a snapshot, such as embeddings. They are current while `inputs` is."""

    name: str
    snapshot: Snapshot
    uses: tuple[str, ...]
    inputs: str
    arrays: dict[str, str]


class Model(Record):
    """One version of a model. Store format 1 had no versions, and kept neither `trained` nor `data`."""

    kind: str = "stacker"
    version: int = 1
    trained: str = ""  # when, in ISO 8601 and UTC
    data: dict[str, int] = {}  # the rows of each of the dataset's tables at training
    fingerprint: str  # of everything that training saw
    feature_set: str
    columns: dict[str, list[str]]  # view → its columns, in the order that the boosters read them
    definitions: dict[str, str]  # view → its definition at training
    trained_on: dict[str, str]  # pair set → a hash of its rows and features at training
    graph: str = ""  # `graph_inputs` at training; a recommender or ranker draws its own rows from them
    boosters: list[str]
    files: dict[str, str] = {}  # such as `oof`, the out-of-fold scores
    config: dict[str, Any] = {}
    kept_settings: dict[str, Any] | None = None  # of a recommender: the user's, which its next training keeps
    decision: dict[str, Any] = {}
    metrics: dict[str, Any] = {}

    @property
    def stored_files(self) -> list[str]:
        return [*self.boosters, *self.files.values()]


class Scores(Record):
    """One model's scores of one pair set, in row order."""

    fingerprint: str
    files: list[str]


class Declarations(Record):
    """Users' own views and feature sets."""

    files: dict[str, dict[str, Any]] = {}  # a TOML file's absolute path → what it said when last read
    overrides: dict[str, dict[str, Any]] = {}  # view → parameters set by option
    relations: dict[str, str] = {}  # symbol → a hash of its table in those files and its edge list, when last read


class Holdings(Record):
    """What only the user could bring again: the dataset with its sources, and their own pair sets."""

    dataset: Dataset
    pairs: dict[str, PairSet]


class EarlierVersion(Record):
    """Holdings that a later job changed, and that `restore` can bring back."""

    number: int
    replaced: str  # when, in ISO 8601 and UTC
    file: str  # its `Holdings`, as JSON
    location: str  # where the store was then, as in `Manifest`
    dataset: str  # a hash of its dataset, which versions that differ only in pair sets share
    followed_by: tuple[str, ...] = ()  # the pair sets that the change added, which leave when it is undone


class Manifest(Record):
    format: int = FORMAT
    location: str = ""  # the store's absolute path when this was written; format 1 does not say
    version: int = 1  # of the holdings
    earlier: list[EarlierVersion] = []  # oldest first
    dataset: Dataset = Dataset.model_construct()
    matrices: dict[str, StoredMatrix] = {}  # by relation; no earlier version keeps any
    declarations: Declarations = Declarations.model_construct()
    pairs: dict[str, PairSet] = {}
    views: dict[str, ViewRecord] = {}
    known_views: dict[str, KnownView] = {}  # they only spare a reader the import of the views, stored or not
    sets: dict[str, dict[str, list[str]]] = {}  # feature set → view → columns
    features: dict[str, dict[str, Features]] = {}  # pair set → view
    fitted: dict[str, Fitted] = {}
    models: dict[str, Model] = {}  # the version in use of each
    spare_models: dict[str, Model] = {}  # NAME@N → a version that is not in use
    last_versions: dict[str, int] = {}  # model → the highest number given so far, so that none is given twice
    rolled_back: list[str] = []  # models for which the user has chosen an older version, which new data does not end
    scores: dict[str, dict[str, Scores]] = {}  # pair set → model
    tables: dict[str, list[str]] = {}  # further SQL tables, such as `runs`

    @model_validator(mode="after")
    def _hide_every_labelled_set(self) -> Self:
        """Format 1 hid a timed set by time alone, which leaves its pairs in reads that have no dates."""
        for name, pair_set in self.pairs.items():
            if pair_set.labelled and not (pair_set.drawn or pair_set.snapshot.without):
                pair_set.snapshot.without = (name,)
        return self

    def files(self) -> dict[str, str]:
        """Every file that the current version refers to, and what it belongs to."""
        owners = [(f"table {name}", [file]) for name, file in self.dataset.tables.items()]
        owners += [(f"matrix {name}", list(stored.arrays.values())) for name, stored in self.matrices.items()]
        owners += [("text model", list(self.dataset.text_space.values()))]
        owners += [
            (f"source {source.origin or source.kind}", files)
            for source in self.dataset.sources
            for files in source.tables.values()
        ]
        owners += [(f"relation {symbol}", [own.given]) for symbol, own in self.dataset.relations.items() if own.given]
        owners += [(f"table {name}", files) for name, files in self.tables.items()]
        owners += [(f"pair set {name}", pair_set.parts) for name, pair_set in self.pairs.items()]
        owners += [
            (f"view {pairs}.{view}", stored.parts)
            for pairs, views in self.features.items()
            for view, stored in views.items()
        ]
        owners += [
            (f"scores {pairs}.{model}", stored.files)
            for pairs, models in self.scores.items()
            for model, stored in models.items()
        ]
        owners += [(f"fitted {fitted.name}", list(fitted.arrays.values())) for fitted in self.fitted.values()]
        owners += [(f"model {name}", model.stored_files) for name, model in self.every_model().items()]
        return {file: owner for owner, files in owners for file in files}

    def pair_set(self, name: str) -> PairSet:
        if name not in self.pairs:
            raise NotFoundError("pair set", name, self.pairs, "Add one with `citehop pairs add NAME FILE`.")
        return self.pairs[name]

    def every_model(self) -> dict[str, Model]:
        """The versions in use as NAME, and the others as NAME@N."""
        return self.spare_models | self.models

    def versions_of(self, name: str) -> dict[str, Model]:
        """The versions of one model, each as NAME@N, oldest first."""
        versions = [model for own, model in self.spare_models.items() if own == f"{name}@{model.version}"]
        versions += [self.models[name]] if name in self.models else []
        return {f"{name}@{model.version}": model for model in sorted(versions, key=lambda model: model.version)}

    def model_name(self, name: str) -> str:
        """The NAME of NAME@N."""
        versioned = MODEL_VERSION.fullmatch(name)
        return versioned["name"] if versioned and name not in self.models else name

    def find_model(self, name: str) -> Model | None:
        """NAME is the version in use, and NAME@N any version."""
        return self.models.get(name) or self.versions_of(self.model_name(name)).get(name)

    def model(self, name: str) -> Model:
        if model := self.find_model(name):
            return model
        if versions := self.versions_of(self.model_name(name)):
            raise NotFoundError("model version", name, versions, "The SQL table `models` describes them.")
        raise NotFoundError("model", name, self.models, "Train one with `citehop train`.")

    def put_in_use(self, name: str, model: Model) -> None:
        """Make `model` the version that `name` means. The one that it replaces becomes a spare."""
        if before := self.models.get(name):
            self.spare_models[f"{name}@{before.version}"] = before
        self.spare_models.pop(f"{name}@{model.version}", None)
        self.models[name] = model
        self.rolled_back = [other for other in self.rolled_back if other != name]
        self.last_versions[name] = self.last_version(name)

    def last_version(self, name: str) -> int:
        """The highest number that a version of this model has ever had, or 0."""
        return max([self.last_versions.get(name, 0), *(model.version for model in self.versions_of(name).values())])

    def forget_model(self, name: str) -> None:
        """Forget the spare version NAME@N, or every version of NAME, with their scores."""
        gone = [name]
        if name in self.models:
            gone += self.versions_of(name)
            self.last_versions[name] = self.last_version(name)
            del self.models[name]
            self.rolled_back = [other for other in self.rolled_back if other != name]
        for own in gone:
            self.spare_models.pop(own, None)
            for scores in self.scores.values():
                scores.pop(own, None)

    def feature_set(self, name: str) -> dict[str, list[str]]:
        """The columns, by view, of a feature set or a view."""
        if name in self.views:
            return {name: list(self.views[name].columns)}
        if name not in self.sets:
            remedy = "Only what `citehop materialize` has made can be read."
            raise NotFoundError("stored view or feature set", name, [*self.sets, *self.views], remedy)
        return self.sets[name]

    def definition(self, view: str) -> str:
        """What a model pins: the view's parameters and code version, and those of the views under it."""
        record = self.views[view]
        return fingerprint(record.code, [self.definition(name) for name in record.depends])

    def snapshot_inputs(self, snapshot: Snapshot, uses: Iterable[str]) -> str | None:
        """A hash of all that a view which `uses` these inputs can see; None if a hidden pair set is gone."""
        if not set(snapshot.without) <= self.pairs.keys():
            return None
        dataset, seen = self.dataset, self._inputs_seen(snapshot, uses)

        # No view sees these tables whole, but the indexes of their words are fitted on them.
        described = {name: content_hash(dataset.tables.get(name, "")) for name in ("authors", "papers")}
        hashes = described | dataset.inputs | dataset.attribute_hashes()
        hidden_rows = sorted(content_hash(part) for name in snapshot.without for part in self.pairs[name].parts)

        settings = snapshot.model_dump(exclude={"without", "group"})
        if snapshot.before is not None:
            settings["times"] = dataset.times
        if snapshot != Snapshot():
            settings |= {"group": snapshot.group, "version": _HIDING_VERSION}
        if "content" in seen and dataset.has_own_text_space(snapshot):
            settings["own_text_space"] = True
        return fingerprint({name: hashes.get(name) for name in seen}, dataset.derived, hidden_rows, settings)

    def _inputs_seen(self, snapshot: Snapshot, uses: Iterable[str]) -> set[str]:
        """Those that a view `uses`, with all that they are made of and all that shapes the snapshot."""
        dataset, seen = self.dataset, {"ids", *uses}
        seen |= {own.through for symbol, own in dataset.relations.items() if symbol in seen and own.through}
        if dataset.derived and not seen.isdisjoint(RELATIONS):
            seen |= {"wrote", "cites"}
        seen |= {given_table(name) for name in seen} & dataset.inputs.keys()
        if snapshot.hides_edges:
            # They decide the groups, and who is left a stranger. Declared relations have no say in that.
            seen |= {name for name in dataset.inputs if not is_symbol(name)}
        if snapshot.before is not None:
            seen.add("years")  # they decide which papers exist yet
        return seen

    def graph_inputs(self) -> str:
        """A hash of the whole graph, with its content, times, declared relations and the attributes that views use."""
        attributes = (name for view in self.views.values() for name in view.uses if is_attribute(name))
        return self.snapshot_inputs(Snapshot(), (*GRAPH_INPUTS, *self.dataset.relations, *attributes)) or ""

    def feature_fingerprint(self, pairs: str, view: str) -> str:
        """What decides caching: the definition and the inputs."""
        pair_set, record = self.pair_set(pairs), self.views[view]
        return fingerprint(
            record.code,
            [pair_set.keys, pair_set.period, _PERIODS_VERSION] if pair_set.has_periods else pair_set.keys,
            self.snapshot_inputs(pair_set.snapshot, record.uses),
            [self.feature_fingerprint(pairs, name) for name in record.depends],
        )

    def is_fresh(self, pairs: str, view: str) -> bool:
        stored = self.features.get(pairs, {}).get(view)
        return stored is not None and stored.fingerprint == self.feature_fingerprint(pairs, view)

    def stored_columns(self, pairs: str, view: str) -> list[str]:
        """The columns of a view that a pair set holds, fresh or not."""
        stored = self.features.get(pairs, {}).get(view)
        return [] if stored is None else stored.columns or list(self.views[view].columns)

    def holds(self, pairs: str, selection: Mapping[str, Iterable[str]]) -> bool:
        """Whether all of these columns, given by view, are stored for the pair set and are fresh."""
        return all(
            self.is_fresh(pairs, view) and set(columns) <= set(self.stored_columns(pairs, view))
            for view, columns in selection.items()
        )

    def table_fingerprint(self, pairs: str, views: Iterable[str]) -> str:
        """A hash of a pair set's rows, labels included, and of these views of it."""
        rows = [content_hash(part) for part in self.pair_set(pairs).parts]
        return fingerprint(rows, [self.feature_fingerprint(pairs, view) for view in views])

    def score_fingerprint(self, pairs: str, model: str) -> str:
        trained = self.model(model)
        known = self.snapshot_inputs(self.pair_set(pairs).snapshot, ["reads"])
        return fingerprint(trained.fingerprint, self.table_fingerprint(pairs, trained.columns), known)

    def are_scores_fresh(self, pairs: str, model: str) -> bool:
        stored, trained = self.scores.get(pairs, {}).get(model), self.find_model(model)
        if stored is None or trained is None or not trained.columns.keys() <= self.views.keys():
            return False
        return stored.fingerprint == self.score_fingerprint(pairs, model)

    def is_fitted_fresh(self, key: str) -> bool:
        fitted = self.fitted[key]
        return fitted.inputs == self.snapshot_inputs(fitted.snapshot, fitted.uses)

    def is_model_fresh(self, name: str) -> bool:
        """Whether training again would see the same data through the same views."""
        model = self.model(name)
        if not model.columns.keys() <= self.views.keys():
            return False
        if model.kind != "stacker":
            has_same_views = all(self.definition(view) == pinned for view, pinned in model.definitions.items())
            return has_same_views and model.graph == self.graph_inputs()
        return all(
            pairs in self.pairs and self.table_fingerprint(pairs, model.columns) == seen
            for pairs, seen in model.trained_on.items()
        )


def given_table(relation: str) -> str:
    """Of a derived relation, the dataset's table of the edges that were given as such."""
    return f"given_{relation}"


def relation_table(symbol: str) -> str:
    """The dataset's table of a declared relation."""
    return f"relation_{symbol}"


def content_hash(file: str) -> str:
    """The hash that a stored file's name carries: `part-00003-HASH.parquet`."""
    return file.rpartition("-")[2].partition(".")[0]
