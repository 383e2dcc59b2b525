"""Earlier versions of what a user gave: the dataset with its sources, and their own pair sets.

## Undoing a change

A *version* is the dataset with your own pair sets. Whenever the dataset changes, or one of those sets is replaced or
dropped, the store keeps the version before. `restore` brings it back, and needs none of the original files.

Features and models are not part of a version. Their files stay on disk until `gc`, and are used again if the data or a
setting is changed back.
"""

from datetime import UTC, datetime

from citehop.featurestore.files import Files
from citehop.featurestore.relocation import relocate
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import DamagedFileError, NotFoundError, StoreError
from citehop.schemas.manifest import Dataset, EarlierVersion, Holdings, Manifest


def holdings(manifest: Manifest) -> Holdings:
    own = {name: pair_set for name, pair_set in manifest.pairs.items() if not pair_set.drawn}
    return Holdings(dataset=manifest.dataset, pairs=own)


def remember(files: Files, published: Manifest, draft: Manifest) -> None:
    """If `draft` changes the dataset, or replaces or drops a user's pair set, keep what is `published` as a version."""
    before, after = holdings(published), holdings(draft)
    has_lost_pairs = any(
        name not in after.pairs or after.pairs[name].parts != pair_set.parts for name, pair_set in before.pairs.items()
    )
    is_changed = has_lost_pairs or _dataset_hash(before.dataset) != _dataset_hash(after.dataset)
    is_new_store = not (published.dataset.sources or published.earlier)
    is_kept_already = draft.version > published.version
    if is_changed and not is_new_store and not is_kept_already:
        add_version(files, published, draft)


def add_version(files: Files, published: Manifest, draft: Manifest) -> None:
    """Make what is `published` an earlier version of `draft`."""
    before, after = holdings(published), holdings(draft)
    version = EarlierVersion(
        number=published.version,
        replaced=datetime.now(UTC).isoformat(timespec="seconds"),
        file=files.write_bytes("versions/version", ".json", before.model_dump_json(indent=1).encode()),
        location=str(files.root),
        dataset=_dataset_hash(before.dataset),
        followed_by=tuple(name for name in after.pairs if name not in before.pairs),
    )
    draft.earlier = [*draft.earlier, version]
    draft.version = published.version + 1


def find_version(manifest: Manifest, number: int | None) -> EarlierVersion:
    """The earlier version with that number, or else the latest."""
    by_number = {version.number: version for version in manifest.earlier}
    if not by_number:
        raise StoreError("There is no earlier version to restore: nothing was replaced, or `gc` has removed it.")
    if number is None:
        return manifest.earlier[-1]
    if number not in by_number:
        remedy = "`citehop restore --list` describes them."
        raise NotFoundError("earlier version", str(number), map(str, by_number), remedy)
    return by_number[number]


def load_version(files: Files, version: EarlierVersion) -> Manifest:
    """A manifest that holds nothing but this version's dataset and pair sets."""
    held = Holdings.model_validate_json(files.read_bytes(version.file))
    manifest = Manifest(location=version.location, version=version.number, dataset=held.dataset, pairs=held.pairs)
    relocate(manifest, files.root)
    return manifest


def all_files(files: Files, manifest: Manifest) -> dict[str, str]:
    """Every file that the current version or an earlier one refers to, and what it belongs to."""
    owners = {}
    for version in manifest.earlier:
        owners[version.file] = f"version {version.number}"
        try:
            owned = load_version(files, version).files()
        except DamagedFileError:  # `verify` reports it, by the line above
            continue
        owners |= {file: f"{owner} of version {version.number}" for file, owner in owned.items()}
    return owners | manifest.files()


def latest_versions(manifest: Manifest, count: int) -> list[EarlierVersion]:
    """The last `count` versions that differ, and more if that is needed to keep the last `count` datasets.

    So going back and forth, or changing pair sets many times, pushes no dataset out.
    """
    current = _dataset_hash(manifest.dataset)
    latest_of_file: dict[str, int] = {}
    latest_of_dataset: dict[str, int] = {}
    for version in reversed(manifest.earlier):
        latest_of_file.setdefault(version.file, version.number)
        if version.dataset != current:
            latest_of_dataset.setdefault(version.dataset, version.number)
    kept = {*list(latest_of_file.values())[:count], *list(latest_of_dataset.values())[:count]}
    return [version for version in manifest.earlier if version.number in kept]


def _dataset_hash(dataset: Dataset) -> str:
    """Where its files were read from makes no other dataset, and nor does fitting its text model again."""
    fitted = {"content": "from the text model"} if dataset.text_space else {}
    sources = [(source.kind, source.tables) for source in dataset.sources]
    return fingerprint(sources, dataset.tables | fitted, dataset.inputs | fitted)
