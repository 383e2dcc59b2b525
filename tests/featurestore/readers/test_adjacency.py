import numpy as np
import pytest

from citehop.schemas.errors import InputError


def test_lines_are_readers_and_papers(write, ingest):
    write("citations.dat", "1 1\r\n1 0\r\n0\r\n\r\n")
    write("mult.dat", "2 0:1 5:2\n2 5:2 0:1\n1 9:3\n0")
    rows = ingest(write("users.dat", "2 0 2\n0\n1 1").parent, text_model=None)
    assert rows("SELECT author, paper FROM reads") == [(0, 0), (0, 2), (2, 1)]
    assert rows("SELECT citing, cited FROM cites") == [(0, 1), (1, 0)]
    assert rows("SELECT (SELECT count(*) FROM authors), (SELECT count(*) FROM papers)") == [(3, 4)]
    content = ingest.store.graph().content[1:]
    np.testing.assert_allclose(content @ content.T, [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0] * 4], atol=1e-5)


@pytest.mark.parametrize("bad", ["2 7", "", "1 x"])
def test_a_malformed_line_is_named(write, ingest, bad):
    with pytest.raises(InputError, match=r"users.dat, line 2: expected a count"):
        ingest(write("users.dat", f"1 0\n{bad}\n1 1\n").parent)
