"""The course's layout: a folder with three edge lists, the pairs to score and perhaps content vectors."""

from dataclasses import replace
from pathlib import Path

from citehop.featurestore.readers.inputs import IN_FOLDER, Input, edge_list, files_by_stem
from citehop.featurestore.readers.vectors import content_input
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
    found = files_by_stem(folder, STEMS)
    if found and "reads" not in found:
        raise InputError(f"{folder} lacks {STEMS['reads']}.txt, the papers that authors read.")
    return found and found | files_by_stem(folder, {"content": "feature"})


def course_inputs(files: dict[str, Path], layout: Layout) -> list[Input]:
    inputs = [
        content_input(file, layout) if role == "content" else edge_list(role, file, layout, numbered=True)
        for role, file in files.items()
        if role != "test"
    ]
    return [replace(given, kind=IN_FOLDER + given.kind) for given in inputs]
