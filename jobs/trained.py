"""Using a stored model: its boosters, and its refusal of other features."""

from citehop.featurestore import Store
from citehop.featurestore.features import Selection
from citehop.jobs.catalog import Catalog, current_manifest
from citehop.models.boosters import Boosters
from citehop.schemas.errors import FeatureMismatchError
from citehop.schemas.manifest import Model


def load_boosters(store: Store, model: Model) -> Boosters:
    return Boosters([store.files.read_bytes(file).decode() for file in model.boosters])


def check_features(store: Store, catalog: Catalog, name: str, offered: Selection | None = None) -> None:
    """Refuse views that have changed since the model `name` was trained, or `offered` columns that are not its own."""
    model, manifest = store.manifest.model(name), current_manifest(store)
    differences = []
    for view, definition in model.definitions.items():
        if view not in manifest.views:
            differences.append(f"view {view} is gone")
        elif need := catalog.lacking(view):
            differences.append(f"view {view} needs {need}, which the dataset no longer has")
        elif manifest.definition(view) != definition:
            differences.append(f"view {view} has other parameters or code")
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
