"""Answer files, their zip archives, and the manifests that lie beside both as `NAME.manifest.json`.

## Answer files

The answer of `rank` has no header, a line for each query in the input's order, and a probability for each candidate
with 8 decimals. Each line sums to exactly 1. The probabilities are the softmax of scores that are standardised within
the query, so they order the candidates, and are not calibrated.

`--zip` adds the answer under its file name and keeps the other members, so several runs can fill one archive.
`NAME.manifest.json` lies beside each answer and zip, and `verify` checks rows, columns, finite values, sums, CRC-32 and
SHA-256 against it.
"""

import hashlib
import io
import shutil
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv as pa_csv
from pydantic import ValidationError

from citehop.featurestore.files import Files, replacing
from citehop.featurestore.outputs import FilePath, check_output
from citehop.schemas.errors import InputError
from citehop.schemas.manifest import Manifest, Record

TABLE = "answers"
_SUM_TOLERANCE = 1e-9  # a tenth of the last decimal
_CHUNK_BYTES = 1 << 23


class Answer(Record):
    rows: int
    columns: int
    crc32: str
    sha256: str
    model: str  # the fingerprint of the model that gave it


class AnswerManifest(Record):
    format: int = 1
    answers: dict[str, Answer]  # by file name


def manifest_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.manifest.json")


def write_answer(path: Path, texts: Iterable[np.ndarray], rows: int, columns: int, model: str) -> Answer:
    """Write the pieces of an answer's bytes, and its manifest."""
    crc, sha = 0, hashlib.sha256()
    with replacing(path) as temporary, temporary.open("wb") as file:
        for text in texts:
            file.write(text.data)
            crc = zlib.crc32(text.data, crc)
            sha.update(text.data)
    answer = Answer(rows=rows, columns=columns, crc32=f"{crc:08x}", sha256=sha.hexdigest(), model=model)
    _write_manifest(path, {path.name: answer})
    return answer


def check_archive(path: FilePath) -> Path:
    """Refuse a zip that could not be added to, before the work that would fill it."""
    path = check_output(path, (".zip",))
    if path.exists() and not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a zip archive, so no answer can be added to it. Name another.")
    return path


def add_to_archive(archive: Path, path: Path, answer: Answer) -> None:
    """Put the answer at `path` in a zip under its file name. The zip's other members stay."""
    kept = _read_manifest(archive) if archive.exists() and manifest_path(archive).exists() else {}
    with replacing(archive) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:

        def copy(name: str, member: IO[bytes], size: int) -> None:
            with member, new.open(name, "w", force_zip64=size > zipfile.ZIP64_LIMIT // 2) as sink:
                shutil.copyfileobj(member, sink, _CHUNK_BYTES)

        try:
            if archive.exists():
                with zipfile.ZipFile(archive) as old:
                    for other in old.infolist():
                        if other.filename != path.name:
                            copy(other.filename, old.open(other), other.file_size)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{archive} is damaged ({error}). Remove it, or name another.") from None
        copy(path.name, path.open("rb"), path.stat().st_size)
    _write_manifest(archive, {**kept, path.name: answer})


def record_answers(files: Files, draft: Manifest, paths: Iterable[Path]) -> None:
    """List these answers and zips in the SQL table `answers`, where a check of the whole store finds them."""
    listed = {str(path.resolve()) for path in (*recorded_answers(files, draft), *paths)}
    draft.tables[TABLE] = [files.write_table(f"{TABLE}/paths", pa.table({"path": sorted(listed)}))]


def recorded_answers(files: Files, manifest: Manifest) -> list[Path]:
    """The answers and zips that were written from this store and still exist."""
    parts = filter(files.is_intact, manifest.tables.get(TABLE, []))
    return [Path(path) for part in parts for path in files.read_table(part)["path"].to_pylist() if Path(path).exists()]


def verify_answer(path: FilePath) -> list[str]:
    """What is wrong with an answer or a zip of answers, by its manifest; nothing if it is sound."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    answers = _read_manifest(path)
    if path.suffix.lower() != ".zip":
        with path.open("rb") as file:
            return [f"{path}: {problem}" for answer in answers.values() for problem in _problems(file, answer)]
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            found = [f"{path}: {name} is missing." for name in answers if name not in names]
            for name in names:
                if name not in answers:
                    found.append(f"{path}: {name} is not in the manifest.")
                    continue
                with archive.open(name) as member:
                    found += [f"{path}, {name}: {problem}" for problem in _problems(member, answers[name])]
            return found
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        return [f"{path}: the archive is damaged ({error})."]


def _problems(file: IO[bytes], expected: Answer) -> list[str]:
    rows, crc, sha = 0, 0, hashlib.sha256()
    found: dict[str, str] = {}  # the first problem of each kind
    names = [str(column) for column in range(expected.columns)]
    reading = pa_csv.ReadOptions(column_names=names, use_threads=False, block_size=2 * _CHUNK_BYTES)
    converting = pa_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float64()))
    while text := file.read(_CHUNK_BYTES) + file.readline(_CHUNK_BYTES):
        crc = zlib.crc32(text, crc)
        sha.update(text)
        try:
            table = pa_csv.read_csv(io.BytesIO(text), reading, convert_options=converting)
        except pa.ArrowInvalid as error:
            found.setdefault("columns", f"a line is not {expected.columns} columns of numbers ({str(error)[:100]!r}).")
        else:
            values = np.array([column.to_numpy() for column in table.columns])
            checks = {
                "holds a value that is not finite": ~np.isfinite(values).all(0),
                "holds a negative value": (values < 0).any(0),
                "does not sum to 1": np.abs(values.sum(0) - 1) > _SUM_TOLERANCE,
            }
            for problem, failed in checks.items():
                if failed.any():
                    found.setdefault(problem, f"line {rows + failed.argmax() + 1} {problem}.")
        rows += text.count(b"\n") + (not text.endswith(b"\n"))
    for what, actual, wanted in (
        ("number of rows", rows, expected.rows),
        ("CRC-32", f"{crc:08x}", expected.crc32),
        ("SHA-256", sha.hexdigest(), expected.sha256),
    ):
        if actual != wanted:
            found[what] = f"the {what} is {actual}, and the manifest says {wanted}."
    return list(found.values())


def _write_manifest(path: Path, answers: dict[str, Answer]) -> None:
    with replacing(manifest_path(path)) as temporary:
        temporary.write_text(AnswerManifest(answers=answers).model_dump_json(indent=1), "utf-8")


def _read_manifest(path: Path) -> dict[str, Answer]:
    try:
        return AnswerManifest.model_validate_json(manifest_path(path).read_bytes()).answers
    except (FileNotFoundError, ValidationError):
        raise InputError(
            f"{manifest_path(path)} is missing or damaged. `citehop rank` writes it beside the answer; "
            "keep the two together."
        ) from None
