"""Loading the audience model, which is trained when it is first needed and when much of the data has changed."""

from collections.abc import Mapping
from typing import Any

from citehop.featurestore.store import StoreVersion
from citehop.jobs.audiences.training import DEFAULT_NAME, VERSION, ensure_audience, plan_audience
from citehop.jobs.lists.ageing import describe_age, reason_to_train
from citehop.jobs.runtime.opening import writing_job
from citehop.schemas.config import given_settings
from citehop.schemas.errors import ConfigError, FeatureMismatchError, NotFoundError
from citehop.schemas.manifest import Model
from citehop.schemas.progress import log


def audience_model(store: StoreVersion, name: str, retrain: bool, settings: Mapping[str, Any]) -> Model | None:
    """The model `name` or NAME@N. Data without reads needs none."""
    manifest, given = store.manifest, given_settings(settings)
    if manifest.model_name(name) != name:
        if retrain or given:
            raise ConfigError(f"{name} is a finished version. To train, name the model without its @ part.")
        return stored_model(store, name)
    # Without settings it would equal the default one, so the name is more likely misspelt.
    if name != DEFAULT_NAME and name not in manifest.models and not given:
        raise NotFoundError("model", name, manifest.models, "To train it, give it a setting too.")
    plan = plan_audience(store, name, settings)
    if "reads" not in manifest.dataset.tables:
        return None
    if name in manifest.models and not retrain:
        reason = reason_to_train(store, name, plan, has_settings=bool(given))
        if reason is None:
            return stored_model(store, name)
        log.info("Training %s again, since %s.", name, reason)
    with writing_job(store):
        return ensure_audience(store, name, settings)


def stored_model(store: StoreVersion, name: str) -> Model:
    model = store.manifest.model(name)
    if model.kind != "finder":
        raise ConfigError(f"{name} is a {model.kind}, and audiences need a finder.")
    if model.files and model.decision["evidence"] != VERSION:
        raise FeatureMismatchError(f"{name} was trained on an earlier citehop's features. Train it with --retrain.")
    log.info("%s", describe_age(store, name, model))
    return model
