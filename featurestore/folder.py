"""A store's folder and the manifest in it, as they lie on disk. `Store` sees to the lock."""

import json
import shutil
from pathlib import Path

from citehop.featurestore.files import FOLDERS, LOCK, MANIFEST, TEMPORARY_SUFFIX, remove_file, replacing, when_free
from citehop.schemas.errors import StoreError
from citehop.schemas.manifest import FORMAT, Manifest


def parse_manifest(folder: Path, text: bytes) -> Manifest:
    try:
        fields = json.loads(text)
        if fields["format"] > FORMAT:
            raise StoreError(
                f"{folder} has store format {fields['format']}, and this citehop reads format {FORMAT}. "
                "Upgrade citehop."
            )
        return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError):
        raise StoreError(
            f"{folder / MANIFEST} is damaged or is not citehop's. Restore it, or name another folder with --store."
        ) from None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    stamped = manifest.model_copy(update={"format": FORMAT, "location": str(folder)})
    with replacing(folder / MANIFEST) as temporary:
        temporary.write_text(stamped.model_dump_json(indent=1), "utf-8")


def claim_folder(folder: Path) -> None:
    """Make the folder for a new store. One that holds other files is refused."""
    if folder.is_file():
        raise StoreError(f"{folder} is a file. Name a folder with --store.")
    folder.mkdir(parents=True, exist_ok=True)
    names = [entry.name for entry in folder.iterdir()]
    if MANIFEST not in names and any(name != LOCK and not name.endswith(TEMPORARY_SUFFIX) for name in names):
        raise StoreError(f"{folder} holds other files and is not a store. Name a new or empty folder with --store.")


def abandon_folder(folder: Path) -> None:
    """Remove the files of a new store that got no data."""
    for name in FOLDERS:
        shutil.rmtree(folder / name, ignore_errors=True)
    if any(entry.name not in (MANIFEST, LOCK) for entry in folder.iterdir()):
        return  # without its manifest, the folder would be refused as someone else's
    when_free((folder / MANIFEST).unlink)
    remove_file(folder / LOCK)  # Windows refuses, and there the lock removes its file when it is released
