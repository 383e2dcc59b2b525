"""Holding back a job's edits, so that a refused job changes nothing.

Some arguments can be checked only against the new data or declarations. So a job's edits are seen by itself alone until
it stores its first result or ends.
"""

from citehop.featurestore.files import MANIFEST, Files, remove_file, replacing, when_free
from citehop.featurestore.history import holdings
from citehop.schemas.errors import ConfigError, InputError, MissingExtraError, NotFoundError
from citehop.schemas.manifest import Manifest

_REFUSALS = (ConfigError, InputError, MissingExtraError, NotFoundError)


class HeldEdits:
    """Those of one job, which has the store's lock and starts from the published manifest `start`."""

    def __init__(self, files: Files, start: Manifest) -> None:
        self._files, self.start = files, start
        self._start_text = when_free((files.root / MANIFEST).read_bytes)
        self._edits = [start]
        self.is_holding = True  # until the edits are published
        files.added.clear()

    @property
    def newest(self) -> Manifest:
        return self._edits[-1]

    def hold(self, manifest: Manifest) -> None:
        self._edits.append(manifest)

    def has_result(self) -> bool:
        return not _results(self.newest) <= _results(self.start)

    def remove_replaced_matrices(self, reached: Manifest) -> None:
        """Or every update would leave a copy of the graph. A reader that has not mapped them yet loads the tables."""
        for file in _matrix_files(self.start) - _matrix_files(reached):
            remove_file(self._files.root / file)

    def undo(self, error: BaseException, reached: Manifest) -> None:
        """Go back to the start from the version `reached`, unless the job has results to keep."""
        added = set(self._files.added)
        if self.is_holding:
            # Finished parts of a view are in no manifest yet. They stay, for the next attempt.
            added &= {file for edit in self._edits for file in edit.files()}
        elif isinstance(error, _REFUSALS) and _given(reached) != _given(self.start):
            # A late refusal, such as of more folds than there are rows.
            with replacing(self._files.root / MANIFEST) as temporary:
                temporary.write_bytes(self._start_text)
        else:
            return
        for file in added - self.start.files().keys():
            remove_file(self._files.root / file)


def _matrix_files(manifest: Manifest) -> set[str]:
    return {file for stored in manifest.matrices.values() for file in stored.arrays.values()}


def _given(manifest: Manifest) -> tuple[object, ...]:
    return holdings(manifest), manifest.declarations


def _results(manifest: Manifest) -> set[str]:
    """Hashes of what has been computed: features, scores, fitted arrays and models."""
    features = {stored.fingerprint for views in manifest.features.values() for stored in views.values()}
    scores = {stored.fingerprint for models in manifest.scores.values() for stored in models.values()}
    models = {model.fingerprint for model in manifest.every_model().values()}
    return features | scores | models | manifest.fitted.keys()
