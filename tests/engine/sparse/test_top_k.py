import doctest
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse import csr_array

from citehop.engine import propagate, top_k_product
from citehop.engine.sparse import top_k


def cut(product, k, threshold=None, exact=False):
    """The definition, a row at a time."""
    kept = np.zeros_like(product)
    for own, row in zip(kept, product, strict=True):
        columns = np.flatnonzero((row != 0) & (row > (-np.inf if threshold is None else threshold)))
        columns = columns[np.argsort(-row[columns], kind="stable")]
        if k and len(columns) > k:
            kth = float(row[columns[k - 1]])
            columns = columns[:k] if exact else columns[row[columns] >= row.dtype.type(kth - 2.0**-16 * abs(kth))]
        own[columns] = row[columns]
    return kept


def whole_numbers(rng, shape, density, dtype):
    """Their sums are exact, often tie, and sometimes cancel."""
    return (rng.integers(-3, 4, shape) * (rng.random(shape) < density)).astype(dtype)


cases = {
    "seed": st.integers(0, 10**6),
    "dtype": st.sampled_from([np.float32, np.float64]),
    "density": st.sampled_from([0, 0.02, 0.2, 0.9]),
    "threshold": st.sampled_from([None, -2, 0, 3.5]),
    "exact": st.booleans(),
}


@settings(max_examples=200)
@given(k=st.sampled_from([1, 2, 7, 40, 10**12]), sizes=st.tuples(*[st.sampled_from([0, 1, 5, 70, 300])] * 3), **cases)
def test_products_match_the_dense_definition(seed, dtype, density, threshold, exact, k, sizes):
    rng = np.random.default_rng(seed)
    a, b = whole_numbers(rng, sizes[:2], density, dtype), whole_numbers(rng, sizes[1:], density, dtype)
    found = top_k_product(csr_array(a), csr_array(b), k, threshold=threshold, exact=exact)
    expected = cut(a @ b, k, threshold, exact)
    assert (found.dtype, found.nnz) == (dtype, np.count_nonzero(expected))
    assert_array_equal(found.toarray(), expected)


@given(k=st.sampled_from([None, 1, 6]), **cases)
def test_a_chain_prunes_every_product_and_is_read_at_pairs(seed, dtype, density, threshold, exact, k):
    rng = np.random.default_rng(seed)
    expected, square, last = (whole_numbers(rng, shape, density, dtype) for shape in ((50, 30), (30, 30), (30, 90)))
    start, hops = csr_array(expected), [csr_array(square)] * 2 + [csr_array(last)]
    for hop in (square, square, last):
        expected = cut(expected @ hop, k, threshold, exact)
    options = {"top_k": k, "threshold": threshold, "exact": exact}
    assert_array_equal(propagate(start, hops, **options).toarray(), expected)
    pairs = rng.integers(50, size=400), rng.integers(90, size=400)
    assert_array_equal(propagate(start, hops, at=pairs, **options), expected[pairs])
    assert propagate(start, hops, at=([], []), **options).shape == (0,)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("k", [1, 700, 1500])
@pytest.mark.parametrize(
    "values",
    [
        np.linspace(1, 1.06, 1501, dtype=np.float32),
        -np.linspace(1, 1.06, 1501, dtype=np.float32),
        np.linspace(-1.001, -1, 1501),
        1 + np.arange(1501) * 2.0**-40,
        np.logspace(-300, 300, 1501),
        -np.logspace(-320, -300, 1501),
    ],
    ids=["close", "negative", "near ties", "equal in float32", "every size", "denormal"],
)
def test_awkward_values_at_the_cut(values, k, exact):
    row = np.random.default_rng(0).permutation(values)[None]
    identity, one = sparse.eye_array(row.size, dtype=row.dtype), sparse.eye_array(1, dtype=row.dtype)
    for a, b in ((csr_array(row), identity), (one, csr_array(row))):  # many short rows, and one long one
        assert_array_equal(top_k_product(a, b, k, exact=exact).toarray(), cut(row, k, exact=exact))


def test_unpruned_equals_scipy_on_any_number_of_threads():
    a, b = sparse.random_array((2000, 900), density=0.01, rng=0), sparse.random_array((900, 5000), density=0.004, rng=1)
    one, three = (propagate(a, [b], threads=threads) for threads in (1, 3))
    assert (one != three).nnz == 0
    assert_allclose(one.toarray(), (a @ b).toarray())


@pytest.mark.parametrize("kind", ["csr_matrix", "csc_matrix", "csc_array", "coo_array", "lil_array", "dia_array"])
@pytest.mark.parametrize(("dtype", "result"), [(bool, np.float32), (np.int64, np.float64), (np.uint8, np.float32)])
def test_any_format_and_type_is_taken(kind, dtype, result):
    a = getattr(sparse, kind)(np.array([[1, 1], [0, 1]], dtype))
    product = top_k_product(a, a, 1)
    assert type(product) is (sparse.csr_matrix if "matrix" in kind else csr_array)
    assert (product.dtype, product.toarray().tolist()) == (result, [[0, 2], [0, 1]])


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_unsorted_repeated_and_read_only_entries_count_and_stay_as_they_are(dtype):
    arrays = np.array([1, 2, 4, 0], dtype), np.array([1, 0, 1, 0]), np.array([0, 3, 4])
    for array in arrays:
        array.flags.writeable = False
    a = csr_array(arrays, shape=(2, 2))
    assert top_k_product(a, a, 2).toarray().tolist() == [[4, 10], [0, 0]]
    assert a.indices.tolist() == [1, 0, 1, 0]


A, B = csr_array(np.ones((2, 3))), csr_array(np.ones((3, 4)))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: top_k_product(A, A, 1), r"a has shape \(2, 3\) and b \(2, 3\).*b\.T"),
        (lambda: top_k_product(A * np.nan, B, 1), "a holds NaN"),
        (lambda: top_k_product(A, B * -np.inf, 1), "b holds NaN or infinity"),
        (lambda: top_k_product(A.toarray(), B, 1), "a must be a scipy sparse matrix"),
        (lambda: top_k_product(A * 1j, B, 1), "real numbers"),
        (lambda: top_k_product(A, B, 0), "k must be"),
        (lambda: top_k_product(A, B, 2.5), "k must be"),
        (lambda: top_k_product(A, B, 1, threshold=np.nan), "threshold must be"),
        (lambda: top_k_product(A, B, 1, threads=-1), "threads must be"),
        (lambda: top_k_product((A * 1e30).astype("f4"), (B * 1e30).astype("f4"), 1), "overflow.*float64"),
        (lambda: propagate(A, B), "hops must be a list"),
        (lambda: propagate(A, []), "hops must be a list"),
        (lambda: propagate(A, [B, B]), r"hops\[0\] has shape \(3, 4\) and hops\[1\]"),
        (lambda: propagate(A, [B], at=np.zeros((2, 2), int)), "tuple"),
        (lambda: propagate(A, [B], at=([0], [0, 1])), "one length"),
        (lambda: propagate(A, [B], at=([0], [4])), "columns of at .* 0 to 3"),
        (lambda: propagate(A, [B], at=([-1], [0])), "rows of at"),
    ],
)
def test_a_wrong_argument_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_the_docstrings_examples_run():
    failed, attempted = doctest.testmod(top_k)
    assert attempted and not failed


def test_importing_the_package_loads_no_library():
    check = "import sys, citehop.engine; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_a_true_that_is_stored_twice_is_one():
    twice = csr_array(([True, True], [0, 0], [0, 2]), shape=(1, 1))
    assert top_k_product(twice, twice, 1).toarray() == twice.toarray() == 1
    assert twice.nnz == 2
