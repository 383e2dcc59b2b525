import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, random_array

from citehop.engine.sparse import matrix as module
from citehop.engine.sparse.layouts import KernelCsr
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.propagation import Hop, Propagation


@pytest.fixture
def scaled():
    rng = np.random.default_rng(0)
    pattern = (rng.random((40, 30)) < rng.random((40, 1)) ** 2).astype(np.float32)
    rows, columns = rng.uniform(1, 2, 40), rng.uniform(1, 2, 30)
    return Matrix(csr_array(pattern)).scaled(rows, columns), pattern * rows[:, None] * columns


def test_rows_in_blocks_or_by_choice_are_those_of_the_whole(scaled, monkeypatch):
    matrix, dense = scaled
    monkeypatch.setattr(module, "_BLOCK_ENTRIES", 17)
    assert len(list(matrix.blocks())) > 10
    for own, expected in ((matrix, dense), (matrix.T, dense.T)):
        assert_allclose(own.by_row(lambda rows: rows.toarray()), expected, rtol=1e-6)
        assert_allclose(own.to_scipy(np.array([7, 0, 7, 29])).toarray(), expected[[7, 0, 7, 29]], rtol=1e-6)


def test_thinning_keeps_each_rows_heaviest_entries(scaled):
    matrix, dense = scaled
    expected = np.where(dense >= np.sort(dense)[:, [-5]], dense, 0)
    assert_allclose(matrix.thinned(5).to_scipy().toarray(), expected, rtol=1e-6)


def test_layouts_stack_as_their_rows_do():
    parts = [random_array((rows, 9), density=0.3, format="csr", rng=rows) for rows in (4, 1, 6)]
    stacked = KernelCsr.stacked([KernelCsr.of(part) for part in parts])
    assert_array_equal(stacked.as_scipy(9).toarray(), np.vstack([part.toarray() != 0 for part in parts]))


def test_paths_copy_no_matrix_and_arrive_at_another_process_in_one_type(scaled):
    matrix, _ = scaled
    propagation = Propagation([(Hop(matrix), Hop(matrix.T, 5), Hop(matrix, 5))])
    assert any(indices is matrix.rows.indices for indices in propagation._matrices.indices)
    buffers = []
    sent = pickle.dumps(propagation, 5, buffer_callback=buffers.append)
    # As from Ray's object store, some are read-only.
    arrived = pickle.loads(sent, buffers=[(bytes, bytearray)[number % 2](own) for number, own in enumerate(buffers)])
    assert not any(own is not None and own.flags.writeable for column in arrived._matrices for own in column)
    assert_array_equal(arrived._matrices.indices[0], propagation._matrices.indices[0])
