"""The whole graph as CSR files in the kernels' types, which jobs map and do not load.

They only repeat the dataset's tables. Where they are missing, damaged or of another dataset, the tables serve.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from weakref import WeakValueDictionary

from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.layouts import KernelCsr, companions, transposed_layout, undirected_layout
from citehop.featurestore.budgets import spare_bytes
from citehop.featurestore.edges import GivenEdges
from citehop.featurestore.files import Files
from citehop.featurestore.relations import Relations
from citehop.featurestore.timeaxis import TimeAxis
from citehop.featurestore.vocabulary import Vocabularies, load_vocabularies
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import DamagedFileError
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Dataset, Manifest, StoredMatrix, given_table
from citehop.schemas.progress import log
from citehop.schemas.tables import ENDS

_VERSION = 2  # changes whenever the same tables would give other arrays
_BYTES_PER_EDGE = 36  # of the largest relation, at the peak of writing it

# The snapshots of one job share a relation that they leave whole, and with it all that views have made of it.
_IN_USE: WeakValueDictionary[tuple[Files, str], csr_array] = WeakValueDictionary()


def keep_matrices(files: Files, draft: Manifest) -> None:
    """Bring the draft's matrices up to date with its dataset. A relation that has not changed keeps its files."""
    dataset = draft.dataset
    draft.matrices = {
        name: stored
        for name, stored in draft.matrices.items()
        if stored.inputs == _inputs(dataset, name) and files.are_intact(stored.arrays.values())
    }
    missing = [name for name in RELATIONS if name in dataset.tables and name not in draft.matrices]
    if not missing:
        return
    if _BYTES_PER_EDGE * max(dataset.rows[name] for name in missing) > spare_bytes():
        log.info("The graph's matrices are not stored, for want of memory. An ingest with more --memory adds them.")
        return
    ids = load_vocabularies(files, dataset)
    for name in missing:
        stem = f"matrices/{name}"
        arrays = _arrays(name, whole_relation(files, draft, ids, name))
        written = {label: files.write_array(stem, array, durable=False) for label, array in arrays}
        draft.matrices[name] = StoredMatrix(inputs=_inputs(dataset, name), arrays=written)
    draft.matrices = dict(sorted(draft.matrices.items()))


def whole_relation(files: Files, manifest: Manifest, ids: Vocabularies, name: str) -> csr_array:
    """A relation of the whole graph, with its derived edges."""
    key = files, _inputs(manifest.dataset, name)
    relation = _IN_USE.get(key)
    stored = manifest.matrices.get(name)
    if relation is None and stored and stored.inputs == key[1]:
        with suppress(DamagedFileError, FileNotFoundError):
            arrays = {label: files.map_array(file) for label, file in stored.arrays.items()}
            relation = _relation(name, arrays, ids)
    if relation is None:
        edges = GivenEdges(files, manifest.dataset, ids, TimeAxis())
        if name not in manifest.dataset.derived:
            relation = edges.matrix(name)
        else:
            given = given_relations(files, manifest, ids, edges)
            relation = given.all_reads() if name == "reads" else given.all_coauthors()
    return _IN_USE.setdefault(key, relation)


def given_relations(
    files: Files, manifest: Manifest, ids: Vocabularies, edges: GivenEdges, before: float | None = None
) -> Relations:
    """The relations from which a snapshot is cut, as of a place on the time axis. Only those that differ are loaded."""
    derived = manifest.dataset.derived

    def given(name: str) -> csr_array:
        if before is not None and edges.are_cut_by_time(name):
            return edges.matrix(name, before)
        return edges.matrix(name) if name in derived else whole_relation(files, manifest, ids, name)

    return Relations(**{name: given(name) for name in RELATIONS}, derived=derived)


def whole_relations(files: Files, manifest: Manifest, ids: Vocabularies) -> Relations:
    """Those of the whole graph, with nothing left to derive."""
    return Relations(**{name: whole_relation(files, manifest, ids, name) for name in RELATIONS}, derived=())


def _inputs(dataset: Dataset, name: str) -> str:
    """A hash of all that a relation's matrix is made of."""
    tables = (given_table(name), "wrote", "cites") if name in dataset.derived else (name,)
    return fingerprint(_VERSION, name, dataset.inputs.get("ids"), [dataset.tables.get(table) for table in tables])


def _arrays(name: str, relation: csr_array) -> Iterator[tuple[str, ndarray]]:
    """By label, and one layout at a time."""
    yield "counts", relation.data
    layouts: dict[str, Callable[[csr_array], KernelCsr]] = {"rows": KernelCsr.of}
    if name != "coauthors":  # which equal their transpose
        layouts["columns"] = transposed_layout
    if name == "cites":
        layouts["undirected"] = undirected_layout
    for label, lay_out in layouts.items():
        yield from zip((f"{label}.indptr", f"{label}.indices"), lay_out(relation), strict=False)


def _relation(name: str, arrays: Mapping[str, ndarray], ids: Vocabularies) -> csr_array:
    labels = (label.removesuffix(".indptr") for label in arrays if label.endswith(".indptr"))
    layouts = {label: KernelCsr(arrays[f"{label}.indptr"], arrays[f"{label}.indices"]) for label in labels}
    _, target_side = ENDS[name].values()
    relation = layouts["rows"].as_scipy(len(ids[target_side]), arrays["counts"])
    relation.has_canonical_format = True  # or scipy would read every entry to find out
    companions(relation).update({"columns": layouts["rows"], **layouts})
    return relation
