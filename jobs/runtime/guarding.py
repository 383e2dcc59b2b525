"""The one check that a job's outputs destroy nothing. Every verb that writes a user's file makes it first."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from citehop.featurestore.files import MANIFEST
from citehop.featurestore.outputs import FilePath
from citehop.featurestore.protection import Protected, declared_files
from citehop.jobs.runtime.opening import StoreLike, open_store
from citehop.schemas.errors import ConfigError
from citehop.schemas.manifest import Manifest
from citehop.schemas.recipes import read_recipe


def guard_outputs(
    store: StoreLike, *outputs: FilePath | None, inputs: Iterable[object] = (), config: FilePath | None = None
) -> None:
    """Refuse outputs that are files of the store, files that it was made from, or among the job's `inputs`.

    `config` is a TOML file that the job is about to define. Inputs that are not paths are passed over.
    """
    given = [output for output in outputs if output is not None]
    if not given:
        return
    opened = open_store(store)
    manifest = opened.newest_manifest() if (opened.path / MANIFEST).is_file() else Manifest()
    read = [*inputs, config]
    # The job will read the TOML files again, and they may name other files than the store remembers.
    for recipe in filter(None, (*manifest.declarations.files, config)):
        with suppress(ConfigError):  # which the job itself reports
            read += declared_files(read_recipe(Path(recipe)).model_dump())
    protected = Protected.of(opened.path, manifest).with_inputs(read)
    for output in given:
        protected.check(output)
