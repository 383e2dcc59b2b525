"""The engine's public face: pruned products of scipy matrices."""

from collections.abc import Callable, Iterator, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, csr_matrix, issparse, sparray, spmatrix

from citehop.engine.scratch import Scratch
from citehop.engine.sparse.frontier import Asked, read_rows
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.products import Rows, multiply
from citehop.engine.sparse.pruning import Cut
from citehop.engine.threads import for_ranges, map_in_threads, thread_count, use_threads
from citehop.schemas.errors import OperandError

Sparse: TypeAlias = sparray | spmatrix
Result = TypeVar("Result")

_MOST_COLUMNS = 2**31 - 1
_FULL_FROM_ONE_IN = 6
_ENTRIES_PER_BLOCK = 1 << 18  # so that what one hop writes is still in the cache for the next


def top_k_product(
    a: Sparse,
    b: Sparse,
    k: int,
    *,
    threshold: float | None = None,
    exact: bool = False,
    threads: int | None = None,
) -> Sparse:
    """`a @ b` with only the `k` largest entries of each row, without ever holding the whole product.

    Entries rank by signed value, and a sum of 0 is no entry. Ties are kept: with v a row's k-th largest entry,

        C[i, j] = (a @ b)[i, j]   if (a @ b)[i, j] ≥ v − 2⁻¹⁶·|v|

    Args:
        a, b: scipy sparse matrices of any format, with finite real values. They are left as they are.
        k: how many entries to keep in each row, ties aside.
        threshold: keep only entries above this.
        exact: keep no more than `k`. Among equal values, the lowest column wins.
        threads: by default, all cores. The result is the same on any number.

    Returns:
        A CSR matrix, whose columns are in no order within a row. It is a `csr_matrix` if `a` is of that older kind,
        and else a `csr_array`. It is float32 if numpy can hold the values of `a` and `b` in that, and else float64.

    >>> from scipy.sparse import csr_array
    >>> a = csr_array([[1.0, 2.0]])
    >>> b = csr_array([[1.0, 3.0, 0.0, 1.0], [0.0, 1.0, 2.0, 1.5]])
    >>> top_k_product(a, b, 2).toarray()
    array([[0., 5., 4., 4.]])
    >>> top_k_product(a, b, 2, exact=True).toarray()
    array([[0., 5., 4., 0.]])
    """
    cut = _cut(_count("k", k), threshold, exact)
    with use_threads(threads if threads is None else _count("threads", threads)):
        return _Chain({"a": a, "b": b}, cut).matrix()


def propagate(
    start: Sparse,
    hops: Sequence[Sparse],
    *,
    top_k: int | None = None,
    at: tuple[ArrayLike, ArrayLike] | None = None,
    threshold: float | None = None,
    exact: bool = False,
    threads: int | None = None,
) -> Sparse | ndarray:
    """`start` times each of the `hops` in turn, with every product pruned as `top_k_product` does:

        H₀ = start,   Hₙ = top_k_product(Hₙ₋₁, hops[n − 1], top_k)

    Rows go through the whole chain a block at a time, so no product but the last is ever held, and with `at` not
    even that. Rows are not normalised, before or after pruning.

    Args:
        start: a scipy sparse matrix. It is not pruned.
        hops: a list of one or more scipy sparse matrices.
        top_k: how many entries each product keeps in a row, ties aside. None keeps all.
        at: a tuple `(rows, columns)` of index arrays of one length. Only those rows are computed.
        threshold, exact, threads: as for `top_k_product`. The first two apply to every product.

    Returns:
        The last product, as `top_k_product` gives it. With `at`, an array of its values at those pairs instead.

    >>> from scipy.sparse import csr_array
    >>> reads = csr_array([[1.0, 0.0, 0.0]])
    >>> cites = csr_array([[0.0, 0.75, 0.25], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]])
    >>> propagate(reads, [cites, cites]).toarray()
    array([[0.25, 0.  , 0.75]])
    >>> propagate(reads, [cites, cites], top_k=1, at=([0, 0], [0, 2]))
    array([0.  , 0.75])
    """
    if not isinstance(hops, Sequence) or not hops:
        raise OperandError("hops must be a list of one or more sparse matrices, such as [b] or [b] * 4.")
    cut = _cut(0 if top_k is None else _count("top_k", top_k), threshold, exact)
    with use_threads(threads if threads is None else _count("threads", threads)):
        chain = _Chain({"start": start} | {f"hops[{number}]": hop for number, hop in enumerate(hops)}, cut)
        return chain.matrix() if at is None else chain.values_at(*_pairs(at, chain.shape))


class _Hop(NamedTuple):
    name: str
    matrix: Matrix
    gain: float  # no sum is larger than this times the largest value that arrives


class _Chain:
    """A product of checked operands, given by the names that errors call them."""

    def __init__(self, operands: dict[str, Sparse], cut: Cut) -> None:
        _check_shapes(operands)
        start, *hops = operands.values()
        self.shape, self._cut = (start.shape[0], hops[-1].shape[1]), cut
        self._kind = csr_matrix if isinstance(start, spmatrix) else csr_array
        fits_float32 = all(np.can_cast(operand.dtype, np.float32) for operand in operands.values())
        self._dtype = np.float32 if fits_float32 else np.float64

        # A matrix that is given several times is checked and laid out once.
        first_name, *names = operands
        hop_of: dict[int, _Hop] = {}
        for name in names:
            if id(operands[name]) not in hop_of:
                entries = _finite(name, operands[name], self._dtype)
                hop = Matrix(_with_full_rows(entries), weighted=True)
                hop_of[id(operands[name])] = _Hop(name, hop, _largest(hop.rows.weights) * entries.shape[0])
        self._start, self._hops = _finite(first_name, start, self._dtype), [hop_of[id(hop)] for hop in hops]

    def matrix(self) -> Sparse:
        blocks = list(self._in_blocks(self._start, lambda first, last, rows: rows))
        offsets = np.cumsum([0, *(len(block.nodes) for block in blocks)])
        index_type = np.int32 if max(offsets[-1], *self.shape) < 2**31 else np.int64
        ends = [block.starts[1:] + offset for block, offset in zip(blocks, offsets, strict=False)]
        indptr = np.concatenate([[0], *ends], dtype=index_type)
        indices, values = np.empty(offsets[-1], index_type), np.empty(offsets[-1], self._dtype)

        def copy(first: int, last: int) -> None:
            for number in range(first, last):
                own = slice(offsets[number], offsets[number + 1])
                indices[own], values[own] = blocks[number].nodes.view(np.int32), blocks[number].values

        for_ranges(copy, len(blocks), 8)
        return self._kind((values, indices, indptr), shape=self.shape)

    def values_at(self, rows: ndarray, columns: ndarray) -> ndarray:
        order = np.argsort(rows, kind="stable")
        starts = np.r_[np.flatnonzero(np.diff(rows[order], prepend=-1)), len(rows)]
        values, dense = np.empty(len(rows), self._dtype), Scratch(self._dtype)

        def read(first: int, last: int, product: Rows) -> None:
            own = order[starts[first] : starts[last]]
            asked = Asked.of(starts[first : last + 1] - starts[first], columns[own])
            values[own] = read_rows(*product, dense(self.shape[1]), *asked)

        list(self._in_blocks(self._start[rows[order[starts[:-1]]]], read))
        return values

    def _in_blocks(self, start: csr_array, finish: Callable[[int, int, Rows], Result]) -> Iterator[Result]:
        """What `finish(first, last, product)` makes of each block of the rows, in order."""
        widest = max(hop.matrix.shape[1] for hop in self._hops)
        kept = min(self._cut.top_k or 1024, max(widest, 1))
        size = max(min(_ENTRIES_PER_BLOCK // kept, start.shape[0] // (8 * thread_count())), 16)

        def follow(first: int) -> Result:
            last = min(first + size, start.shape[0])
            own = slice(start.indptr[first], start.indptr[last])
            starts = (start.indptr[first : last + 1] - own.start).astype(np.int64)
            rows = Rows(starts, start.indices[own].astype(np.uint32), start.data[own].copy())
            for hop in self._hops:
                if _largest(rows.values) * hop.gain > float(np.finfo(self._dtype).max):
                    remedy = "Scale the values down" + (", or use float64." if self._dtype == np.float32 else ".")
                    raise OperandError(f"The product with {hop.name} could overflow. {remedy}")
                rows = multiply(rows, hop.matrix, self._cut)
            return finish(first, last, rows)

        firsts = range(0, start.shape[0], size)
        return map(follow, firsts) if len(firsts) < 2 else map_in_threads(follow, firsts, bounded=False)


def _finite(name: str, matrix: Sparse, dtype: type) -> csr_array:
    matrix = matrix.tocsr()
    if matrix.dtype == bool and not matrix.has_canonical_format:
        # An entry that is stored twice is still True. As numbers, the two would add up.
        matrix = matrix.copy()
        matrix.sum_duplicates()
    converted = csr_array(matrix, dtype=dtype)
    if not np.isfinite(_largest(converted.data)):
        raise OperandError(f"{name} holds NaN or infinity. Replace those values first.")
    return converted


def _with_full_rows(matrix: csr_array) -> csr_array:
    """The same matrix, with zeros stored in the gaps of its fullest rows. Adding those whole is faster."""
    width, lengths = matrix.shape[1], np.diff(matrix.indptr)
    is_full = lengths >= min(width, max(width // _FULL_FROM_ONE_IN, 32))
    if not is_full.any():
        return matrix
    new_lengths = np.where(is_full, width, lengths.astype(np.int64))
    filled, kept = is_full.repeat(new_lengths), ~is_full.repeat(lengths)
    indices, values = np.empty(len(filled), np.int32), np.empty(len(filled), matrix.dtype)
    indices[filled], values[filled] = np.tile(np.arange(width), is_full.sum()), matrix[is_full].toarray().ravel()
    indices[~filled], values[~filled] = matrix.indices[kept], matrix.data[kept]
    return csr_array((values, indices, np.r_[0, new_lengths.cumsum()]), shape=matrix.shape)


def _largest(values: Any) -> float:
    """In size; NaN if any is."""
    return float(np.maximum(values.max(initial=0), -values.min(initial=0)))


def _count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise OperandError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return min(int(value), _MOST_COLUMNS)


def _cut(top_k: int, threshold: float | None, exact: bool) -> Cut:
    if threshold is not None and (not isinstance(threshold, Real) or np.isnan(threshold)):
        raise OperandError(f"threshold must be a number or None, not {threshold!r}.")
    return Cut(top_k, most=top_k if exact else 0, threshold=-np.inf if threshold is None else float(threshold))


def _check_shapes(operands: dict[str, Sparse]) -> None:
    before = None
    for name, matrix in operands.items():
        if not issparse(matrix):
            raise OperandError(f"{name} must be a scipy sparse matrix, not {type(matrix).__name__}. Try csr_array(…).")
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise OperandError(f"{name} must be a 2-D matrix of real numbers, not {matrix.ndim}-D of {matrix.dtype}.")
        if matrix.shape[1] > _MOST_COLUMNS:
            raise OperandError(f"{name} has {matrix.shape[1]:,} columns, and the limit is {_MOST_COLUMNS:,}.")
        if before is not None and (left := operands[before].shape)[1] != matrix.shape[0]:
            hint = f" Did you mean {name}.T?" if left[1] == matrix.shape[1] else ""
            raise OperandError(f"{before} has shape {left} and {name} {matrix.shape}, so they do not multiply.{hint}")
        before = name


def _pairs(at: Any, shape: tuple[int, int]) -> tuple[ndarray, ndarray]:
    # A list or an array of two might be two pairs as well as rows and columns.
    if not isinstance(at, tuple) or len(at) != 2:
        raise OperandError("at must be a tuple (rows, columns). For an array of pairs, give tuple(at.T).")
    rows, columns = map(np.asarray, at)
    if rows.ndim != 1 or rows.shape != columns.shape:
        raise OperandError(f"at needs two 1-D arrays of one length, not shapes {rows.shape} and {columns.shape}.")
    for side, indices, size in (("rows", rows, shape[0]), ("columns", columns, shape[1])):
        if len(indices) and (indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() >= size):
            raise OperandError(f"The {side} of at must be whole numbers from 0 to {size - 1}.")
    return rows.astype(np.int64), columns.astype(np.int64)
