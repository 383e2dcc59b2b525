"""Whether a stored model can still be given the features that it was trained on."""

from collections.abc import Mapping, Sequence

from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog, current_manifest
from citehop.schemas.errors import FeatureMismatchError
from citehop.schemas.progress import first_few


def check_features(
    store: Store, catalog: Catalog, name: str, offered: Mapping[str, Sequence[str]] | None = None
) -> None:
    """Refuse views that have changed since the model `name` was trained, or `offered` columns that are not its own."""
    model, manifest = store.manifest.model(name), current_manifest(store)
    differences, changed = [], []
    for view, definition in model.definitions.items():
        if view not in manifest.views:
            differences.append(f"view {view} is gone")
        elif need := catalog.lacking(view):
            differences.append(f"view {view} needs {need}, which the dataset no longer has")
        elif manifest.definition(view) != definition:
            changed.append(view)
    if changed:
        differences.append(
            f"other parameters or code, or another method on a graph of this size, in {first_few(changed, 8)}"
        )
    if offered is not None:
        own, other = _qualified(model.columns), _qualified(offered)
        for how, columns in (("missing", own - other), ("not trained on", other - own)):
            if columns:
                differences.append(f"{how}: {first_few(sorted(columns), 8)}")
    if differences:
        raise FeatureMismatchError(
            f"Model {name!r} was trained on other features: {'; '.join(differences)}. "
            "Train the model again, or undo the change."
        )


def _qualified(selection: Mapping[str, Sequence[str]]) -> set[str]:
    return {f"{view}.{column}" for view, columns in selection.items() for column in columns}
