"""Whether a stored model can still be given the features that it was trained on."""

from collections.abc import Mapping, Sequence

from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog, current_manifest
from citehop.schemas.errors import FeatureMismatchError


def check_features(
    store: Store, catalog: Catalog, name: str, offered: Mapping[str, Sequence[str]] | None = None
) -> None:
    """Refuse views that have changed since the model `name` was trained, or `offered` columns that are not its own."""
    model, manifest = store.manifest.model(name), current_manifest(store)
    differences = []
    for view, definition in model.definitions.items():
        if view not in manifest.views:
            differences.append(f"view {view} is gone")
        elif need := catalog.lacking(view):
            differences.append(f"view {view} needs {need}, which the dataset no longer has")
        elif manifest.definition(view) != definition:
            differences.append(
                f"view {view} has other parameters or code, or works another way on a graph of this size"
            )
    if offered is not None:
        own, other = (
            {f"{view}.{column}" for view, columns in some.items() for column in columns}
            for some in (model.columns, offered)
        )
        for how, columns in (("missing", own - other), ("not trained on", other - own)):
            if columns:
                more = f" and {len(columns) - 8} more" if len(columns) > 8 else ""
                differences.append(f"{how}: {', '.join(sorted(columns)[:8])}{more}")
    if differences:
        raise FeatureMismatchError(
            f"Model {name!r} was trained on other features: {'; '.join(differences)}. "
            "Restore them, or train the model again."
        )
