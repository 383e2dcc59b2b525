"""The ideal low-pass filter: a signal on the papers, kept only along the graph's smoothest directions."""

from collections.abc import Mapping

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from citehop.engine.dense.dots import cross_dots, pair_dots
from citehop.engine.dense.ratios import ratio
from citehop.engine.simd.lanes import aligned_empty, padded
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.matrix import Matrix, thinned
from citehop.engine.sparse.projections import projected_dots
from citehop.engine.sparse.spmm import spmm
from citehop.models.draws import fill_with_noise, largest
from citehop.models.embeddings.interface import unit_rows

BAND_COLUMNS = {
    "score": "The filtered signal at the paper",
    "share": "That score over its mean at the author's own papers",
    "cos": "Cosine of the author and the paper",
    "grip": "How much of the paper they capture, per list that holds it",
}
NEAR_COLUMNS = {
    "max": "The largest cosine between the paper and one of the author's",
    "squares": "The sum of those cosines, squared",
    "eighths": "The sum of those cosines, to the eighth power",
}

# The directions come from the graph's core, which bounds their time and memory on any graph.
_MOST_LISTS, _MOST_PAPERS, _SHORTEST_LIST, _LONGEST_LIST = 50_000, 100_000, 8, 2000
_STEPS_A_ROUND = 2  # with more, float32 would lose the weaker directions between two orthonormalisations
_WEAKEST = 1e-3  # over the first eigenvalue; a weaker direction holds mostly rounding errors
_FADE = 32  # directions over which a band ends
_COMPARED = 512  # of an author's papers, those that are compared one by one


def fit_directions(
    lists: Matrix, dimensions: int, rounds: int, list_lots: ndarray, paper_lots: ndarray
) -> dict[str, ndarray]:
    """The leading right singular `vectors` of the core of `lists`, as a row for each of its `papers`."""
    rows = largest(np.where(lists.degrees >= _SHORTEST_LIST, lists.degrees, 0), _MOST_LISTS, list_lots)
    core = thinned(lists.to_scipy(rows), _LONGEST_LIST, paper_lots)
    papers = largest(np.bincount(core.indices, minlength=core.shape[1]), _MOST_PAPERS, paper_lots)
    found = min(dimensions, len(rows), len(papers))
    vectors = np.zeros((len(papers), 0), np.float32)
    if found:
        with threadpool_limits(1):  # BLAS rounds differently on other numbers of threads
            vectors = _singular_vectors(core[:, papers], found, rounds, list_lots[rows])
    if found < dimensions:
        vectors = np.pad(vectors, ((0, 0), (0, dimensions - found)))
    return {"papers": papers, "vectors": vectors}


def _singular_vectors(matrix: csr_array, count: int, rounds: int, lots: ndarray) -> ndarray:
    """Subspace iteration on the rows' side, from noise that the `lots` decide. scikit-learn's takes no start."""
    transposed = matrix.T.tocsr()
    basis, spare, of_columns = (aligned_empty(size, count) for size in (len(lots), len(lots), matrix.shape[1]))
    fill_with_noise(basis, lots)
    shift = 0.0
    for number in range(rounds):
        for _ in range(_STEPS_A_ROUND):
            spmm(matrix, spmm(transposed, basis, out=of_columns), plus=basis, times=-shift, out=spare)
            basis, spare = spare, basis
        spread, axes = np.linalg.eigh((basis.T @ basis).astype(np.float64))
        spread = np.maximum(abs(spread), _WEAKEST ** (2 * _STEPS_A_ROUND) * spread[-1])
        np.matmul(basis, (axes / np.sqrt(spread)).astype(np.float32), out=spare)
        basis, spare = spare, basis
        if number:
            # Centring the unwanted eigenvalues about 0 makes them fade twice as fast.
            weakest = spread.min() ** (0.5 / _STEPS_A_ROUND) + shift
            shift = 0.4 * weakest
    spmm(transposed, basis, out=of_columns)
    spread, axes = np.linalg.eigh((of_columns.T @ of_columns).astype(np.float64))
    scale = np.where(spread > _WEAKEST * spread[-1], np.maximum(spread, 1e-30) ** -0.5, 0)
    return of_columns @ np.ascontiguousarray((axes * scale)[:, ::-1], np.float32)


def in_bands(papers: ndarray, vectors: ndarray, bands: list[int]) -> dict[str, ndarray]:
    """The result of `fit_directions` as `LowPass` reads it. `bands` are numbers of directions, in ascending order.

    A paper outside the core has the row 0 of each band's vectors, which is zeros.
    """
    by_band = {}
    for number, added in enumerate(np.diff(_passed(bands), axis=0, prepend=0)):  # what it adds to the one before
        first, last = np.flatnonzero(added)[[0, -1]] + [0, 1]
        band = by_band[f"band{number}"] = aligned_empty(len(papers) + 1, last - first)
        band[0] = 0
        np.multiply(vectors[:, first:last], np.sqrt(added[first:last], dtype=np.float32), out=band[1:])
    squares = np.cumsum([_squares(band) for band in by_band.values()], axis=0)
    return {"papers": papers, "squares": squares, **by_band}


class LowPass:
    """Scores along the first few directions, for each of several bands."""

    def __init__(self, banded: Mapping[str, ndarray], filtered: Matrix, lift: ndarray) -> None:
        """`banded` comes from `in_bands`."""
        papers, self._squares = banded["papers"], banded["squares"]
        self._vectors = [banded[f"band{number}"] for number in range(len(self._squares))]
        self._row_of = np.zeros(len(lift), np.uint32)
        self._row_of[papers] = np.arange(1, len(papers) + 1)
        self._lift, self._lists_holding = lift, filtered.T.degrees

    def describe(self, signal: Frontier, asked: Asked) -> list[ndarray]:
        """The `BAND_COLUMNS` of each band in turn."""
        own_lift = self._lift[signal.nodes]
        weights = Frontier(signal.starts, self._row_of[signal.nodes], signal.values / own_lift, len(self._vectors[0]))
        mass = signal.with_values(signal.values * own_lift**-2).reduce(np.add)
        people, papers, lift = asked.rows, self._row_of[asked.targets], self._lift[asked.targets]
        holding = np.maximum(self._lists_holding[asked.targets], 1)
        products, own_squares, columns = np.float32(0), np.float32(0), []
        for band, squares in zip(self._vectors, self._squares, strict=True):
            band_products, band_squares = projected_dots(weights, band, Asked(asked.starts, papers))
            products, own_squares = products + band_products, own_squares + band_squares
            score, paper_squares = products * lift, squares[papers]
            share = ratio(score, ratio(own_squares, mass)[people])
            cosine = ratio(products, np.sqrt(own_squares[people] * paper_squares))
            columns += [score, share, cosine, paper_squares / holding]
        return columns

    def nearness(self, bands: int) -> "Nearness":
        """Within the first few bands."""
        return Nearness(padded(unit_rows(np.hstack(self._vectors[:bands]))), self._row_of)


class Nearness:
    """A paper against each of the author's own, which tells an author with two interests from one between them."""

    def __init__(self, units: ndarray, row_of: ndarray) -> None:
        self._units, self._row_of = units, row_of

    def describe(self, signal: Frontier, asked: Asked) -> ndarray:
        """The `NEAR_COLUMNS`, as (columns, asked)."""
        columns = np.zeros((len(NEAR_COLUMNS), len(asked.targets)), np.float32)
        for person in range(len(signal.starts) - 1):
            own = signal.nodes[signal.starts[person] : signal.starts[person + 1]]
            own, keys = own[:: len(own) // _COMPARED + 1], slice(*asked.starts[person : person + 2])
            cosines = cross_dots(self._units, self._units, self._row_of[asked.targets[keys]], self._row_of[own])
            squares = np.square(np.maximum(cosines, 0))
            eighths = np.square(np.square(squares))
            columns[:, keys] = cosines.max(axis=1, initial=0), squares.sum(axis=1), eighths.sum(axis=1)
        return columns


def _passed(bands: list[int]) -> ndarray:
    """How much of each direction each band lets through, as (bands, directions).

    Directions of nearly equal strength mix when a few edges are added, so a sharp cut between two would move every
    score. The last band needs no fade, since the iteration leaves its end blurred.
    """
    middles = np.arange(bands[-1]) + 0.5
    passed = np.clip(0.5 + (np.array(bands)[:, None] - middles) / _FADE, 0, 1)
    passed[-1] = 1
    return passed


def _squares(vectors: ndarray) -> ndarray:
    """Each row's, rounded the same whatever rows are beside it."""
    every = np.arange(len(vectors))
    return pair_dots(vectors, vectors, every, every)
