"""Which views and feature sets exist: the built-in recipes, then the user's declarations over them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from citehop.featurestore import Store
from citehop.featurestore.sql import RESERVED_TABLES
from citehop.jobs.features.stamps import declaration_stamp, names_files
from citehop.jobs.runtime.edits import edited_relations
from citehop.jobs.views import declare_view
from citehop.schemas.config import fingerprint
from citehop.schemas.deferred import modules
from citehop.schemas.errors import CitehopError, ConfigError, InputError, NotFoundError, StaleError
from citehop.schemas.graph import is_attribute, is_symbol
from citehop.schemas.manifest import KnownView, Manifest, ViewRecord
from citehop.schemas.names import check_name
from citehop.schemas.recipes import Recipe, built_in_recipes, read_recipe
from citehop.schemas.relations import RelationSettings
from citehop.schemas.view import WORDS, View

if TYPE_CHECKING:
    from citehop.engine.sparse import paths
    from citehop.featurestore import shown
    from citehop.featurestore.readers import inputs
else:  # plain SQL should not wait for kernels and readers to load
    paths, shown, inputs = modules(
        "citehop", "engine.sparse.paths", "featurestore.shown", "featurestore.readers.inputs"
    )

# Views given as Python objects, by store. They last as long as the process.
_OBJECTS: dict[Path, dict[str, View]] = {}


def remember_view(store: Store, view: View) -> None:
    _OBJECTS.setdefault(store.path, {})[view.name] = view


def views_in_memory(store: Store) -> dict[str, View]:
    return dict(_OBJECTS.get(store.path, {}))


@contextmanager
def forgetting_on_error(store: Store) -> Iterator[None]:
    """If the body fails, the store's views in memory are again those that it had before."""
    before = views_in_memory(store)
    try:
        yield
    except BaseException:
        _OBJECTS[store.path] = before
        raise


def forget_view(store: Store, name: str) -> None:
    _OBJECTS.get(store.path, {}).pop(name, None)


class Catalog:
    """The declarations as they stand now. Users' files are read again, so that an edit is never missed."""

    def __init__(self, store: Store, manifest: Manifest | None = None) -> None:
        self._manifest = manifest or store.manifest
        declarations = self._manifest.declarations
        self._own = {
            file: read_recipe(Path(file)) if Path(file).is_file() else Recipe(**remembered)
            for file, remembered in declarations.files.items()
        }
        self.settings: dict[str, dict[str, Any]] = {}
        self.sets: dict[str, list[str]] = {}
        self.training: dict[str, dict[str, Any]] = {}
        self._relations: dict[str, dict[str, Any]] = {}
        for recipe in (*built_in_recipes(), *self._own.values()):
            self._relations |= recipe.relations
            self.settings |= recipe.views
            self.sets |= recipe.sets
            self.training |= recipe.training
        for name, overrides in declarations.overrides.items():
            if name in self.settings:
                self.settings[name] = {**self.settings[name], **overrides}
        self._views = views_in_memory(store)
        self._known = dict(self._manifest.known_views)
        # The views whose declarations follow from their settings alone.
        self._plain = {name for name, own in self.settings.items() if not names_files(own)} - self._views.keys()
        # Once, so that a job sees one version of each file.
        self._digest = cache(lambda file: inputs.digest_files([Path(file)]))
        self.view_names = {*self.settings, *self._views, *self._manifest.views}
        self.left_out: dict[str, str] = {}  # view → the input that the data lacks

    def view(self, name: str) -> View:
        """A view that can be computed."""
        if name not in self._views:
            if name in self.settings:
                self._views[name] = declare_view(name, self.settings[name])
            elif name in self._manifest.views:
                raise StaleError(f"View {name!r} must be computed, but its declaration is gone. Define it again.")
            else:
                raise NotFoundError("view", name, self.view_names)
        return self._views[name]

    def _check_relations(self, view: View) -> None:
        """Refuse a symbol that was never declared, and a path whose kinds of node do not fit."""
        symbols = set(filter(is_symbol, view.record.needs))
        if not symbols:
            return
        declared = {symbol: RelationSettings.of(symbol, settings) for symbol, settings in self._relations.items()}
        ends: dict[str, tuple[str, str]] = {symbol: (own.source, own.node_kind) for symbol, own in declared.items()}
        ends |= {symbol: (own.source, own.kind) for symbol, own in self._manifest.dataset.relations.items()}
        if unknown := symbols - ends.keys():
            stored = self._manifest.views.get(view.name)
            if stored and unknown <= set(stored.needs):
                return  # the relation was dropped, and the view rests until it is back
            remedy = f"Declare it in [relations.{min(unknown)}], or correct view {view.name!r}."
            raise NotFoundError("relation", min(unknown), ends, remedy)
        try:
            for path in view.paths:
                paths.check_ends(path, ends)
        except ValueError as error:
            raise ConfigError(f"View {view.name!r}: {error}.") from None

    def record(self, name: str) -> ViewRecord:
        """A view's declaration; if that is out of reach, what the store remembers of it."""
        if name not in self._plain:
            return self._declared(name)
        known = self._known.get(name)
        if known is None or known.stamp != self._stamp(name, known.goes_by_size):
            record, goes_by_size = self._declared(name), self.view(name).regime is not None
            stamp = self._stamp(name, goes_by_size)
            known = self._known[name] = KnownView(stamp=stamp, goes_by_size=goes_by_size, record=record)
        return known.record

    def _stamp(self, name: str, goes_by_size: bool) -> str:
        ends = {symbol: (own.source, own.kind) for symbol, own in self._manifest.dataset.relations.items()}
        return declaration_stamp(name, self.settings[name], self._relations, ends, goes_by_size and self._sizes())

    def _sizes(self) -> tuple[int, int]:
        """The authors and the papers, each with the unknown one."""
        rows = self._manifest.dataset.rows
        return rows.get("authors", 0) + 1, rows.get("papers", 0) + 1

    def _declared(self, name: str) -> ViewRecord:
        try:
            view = self.view(name)
            digests = {file: self._digest(file) for file in view.files}
        except (StaleError, InputError):
            if name not in self._manifest.views:
                raise
            return self._remembered(name)
        self._check_relations(view)
        record = view.record
        if digests:
            record.code, record.files = fingerprint(record.code, list(digests.values())), digests
        if view.regime is not None:  # part of the definition, so that a model refuses the other method's values
            record.code = fingerprint(record.code, view.regime(*self._sizes()))
        return record

    def _remembered(self, name: str) -> ViewRecord:
        """Even where a view's function is out of reach, an edit to a file that it read makes it stale."""
        record = self._manifest.views[name]
        digests = {file: self._digest(file) if Path(file).is_file() else old for file, old in record.files.items()}
        if digests == record.files:
            return record
        return record.model_copy(update={"code": fingerprint(record.code, list(digests.values())), "files": digests})

    def with_dependencies(self, names: Iterable[str]) -> list[str]:
        """These views and all that they depend on, each after its dependencies."""
        ordered: dict[str, None] = {}

        def visit(name: str, trail: tuple[str, ...]) -> None:
            if name in trail:
                raise ConfigError(f"Views depend on each other in a circle: {' → '.join((*trail, name))}.")
            if name not in ordered:
                for dependency in self.record(name).depends:
                    visit(dependency, (*trail, name))
                ordered[name] = None

        for name in names:
            visit(name, ())
        return list(ordered)

    def needed(self, selection: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        """The columns to compute for a selection, by view, each view after those that it depends on.

        A view is given every column of the views that it depends on.
        """
        ordered = self.with_dependencies(selection)
        depended_on = {dependency for name in ordered for dependency in self.record(name).depends}
        return {name: list(self.record(name).columns if name in depended_on else selection[name]) for name in ordered}

    def lacking(self, view: str) -> str | None:
        """An input that the view cannot do without and the data does not have."""
        needs = (need for name in self.with_dependencies([view]) for need in self.record(name).needs)
        dataset = self._manifest.dataset
        at_hand = {*dataset.inputs, *dataset.attribute_hashes(), *([WORDS] if dataset.text_space else [])}
        return next((need for need in needs if need not in at_hand), None)

    def check_attributes(self, view: str) -> None:
        """An attribute that the data lacks is most likely misspelt, so a set does not just leave its view out."""
        for name in self.with_dependencies([view]):
            if used := list(filter(is_attribute, self.record(name).uses)):
                shown.require_attributes(self._manifest.dataset, used, f"Correct view {name!r}, or ingest it:")

    def select(self, name: str) -> dict[str, list[str]]:
        """The columns, by view, of a feature set, a view or `view.column`.

        Views that need what the data lacks are left out, and noted in `left_out`.
        """
        selection: dict[str, list[str]] = {}
        owners: dict[str, str] = {}
        lacking = None
        lacking_of, check_attributes = cache(self.lacking), cache(self.check_attributes)  # asked for each column
        for view, column in self._expand(name, ()):
            if need := lacking_of(view):
                check_attributes(view)
                self.left_out[view] = lacking = need
            elif (owner := owners.setdefault(column.lower(), view)) != view:
                raise ConfigError(
                    f"In {name!r}, views {owner!r} and {view!r} both have a column {column!r}. Rename one."
                )
            elif column not in selection.setdefault(view, []):
                selection[view].append(column)
        if selection:
            return selection
        if not lacking:
            raise ConfigError(f"{name!r} is empty.")
        if is_symbol(lacking):
            raise ConfigError(
                f"{name!r} needs the relation {lacking}, which this dataset lacks. `citehop define` declares it."
            )
        raise ConfigError(f"{name!r} needs {lacking}, which this dataset lacks.")

    def publish(self, draft: Manifest, views: Iterable[str] = ()) -> None:
        """Bring the manifest's records up to date, adding these views to those it has."""
        for name in self.with_dependencies([*views, *draft.views]):
            if name not in draft.views:
                check_name("view", name, [*draft.views, *self.sets], RESERVED_TABLES)
            draft.views[name] = self.record(name)
        draft.declarations.files = {file: recipe.model_dump() for file, recipe in self._own.items()}
        draft.sets = {}
        noted = dict(self.left_out)
        for name in self.sets:
            # Resolving a set with no stored view would import its families for nothing.
            if self._may_be_stored(name, draft, ()):
                with suppress(CitehopError):  # a broken set is reported when it is asked for
                    if (selected := self.select(name)).keys() <= draft.views.keys():
                        draft.sets[name] = selected
        self.left_out = noted
        self.keep_known_views(draft)

    def keep_known_views(self, draft: Manifest) -> None:
        """Leave the declarations in the manifest, so that a reader can tell what is stale with no view imported."""
        known = {}
        for name in sorted(self._known.keys() & self._plain):
            with suppress(CitehopError):  # a broken view is reported when it is asked for
                self.record(name)
                known[name] = self._known[name]
        draft.known_views = known

    def _may_be_stored(self, name: str, draft: Manifest, trail: tuple[str, ...]) -> bool:
        if name in self.sets and name not in trail:
            return any(self._may_be_stored(entry, draft, (*trail, name)) for entry in self.sets[name])
        return name in draft.views or name.rpartition(".")[0] in draft.views

    def _expand(self, name: str, trail: tuple[str, ...]) -> list[tuple[str, str]]:
        if name in self.sets and name in self.view_names:
            raise ConfigError(f"{name!r} names both a view and a feature set. Rename one.")
        if name in trail:
            raise ConfigError(f"Feature sets contain each other in a circle: {' → '.join((*trail, name))}.")
        if name in self.sets:
            return [pair for entry in self.sets[name] for pair in self._expand(entry, (*trail, name))]
        if name in self.view_names:
            return [(name, column) for column in self.record(name).columns]
        view, _, column = name.rpartition(".")
        if view not in self.view_names:
            raise NotFoundError("view or feature set", name, [*self.sets, *self.view_names])
        if column not in self.record(view).columns:
            raise NotFoundError(f"column of {view!r}", column, self.record(view).columns)
        return [(view, column)]


def keep_known_views(store: Store, draft: Manifest) -> None:
    """For a job that has changed the dataset, since some declarations go by its size."""
    with suppress(ConfigError):  # a broken TOML file is reported by the jobs that need it
        Catalog(store, draft).keep_known_views(draft)


def current_manifest(store: Store, views: Iterable[str] = (), stored: Manifest | None = None) -> Manifest:
    """The manifest as the next job would find it after reading the declarations again. Nothing is written."""
    manifest = (stored or store.manifest).model_copy(deep=True)
    Catalog(store, manifest).publish(manifest, views)
    for symbol, (_, digest) in edited_relations(manifest).items():
        if symbol in manifest.dataset.inputs:
            manifest.dataset.inputs[symbol] = digest  # only a writer can read its edges again
    return manifest
