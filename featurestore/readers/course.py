"""The course's layout: a folder with three edge lists and the pairs to score."""

from pathlib import Path

from citehop.featurestore.readers.inputs import Input, edge_list
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

STEMS = {
    "reads": "bipartite_train_ann",
    "cites": "paper_file_ann",
    "coauthors": "author_file_ann",
    "test": "bipartite_test_ann",
}


def course_files(folder: Path) -> dict[str, Path]:
    """The course's files in `folder` by role, in any letter case and format. Empty if it is not that layout."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    found = {}
    for role, stem in STEMS.items():
        fits = [file for file in files if file.name.lower().partition(".")[0] == stem]
        fits = [file for file in fits if file.name.lower() == f"{stem}.txt"] or fits
        if len(fits) > 1:
            raise InputError(f"{folder} holds both {fits[0].name} and {fits[1].name}. Move one away.")
        if fits:
            found[role] = fits[0]
    if found and "reads" not in found:
        raise InputError(f"{folder} lacks {STEMS['reads']}.txt, the papers that authors read.")
    return found


def course_inputs(files: dict[str, Path], layout: Layout) -> list[Input]:
    # Ids are positions within one folder, so a second folder cannot add to the first.
    return [edge_list(role, file, layout, sole=True) for role, file in files.items() if role != "test"]
