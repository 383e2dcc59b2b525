from citehop.engine import compiling
from citehop.engine.simd import packing
from citehop.engine.sparse import propagation


def test_a_kernel_is_compiled_again_when_a_file_that_it_calls_into_changes(monkeypatch, tmp_path):
    cached = propagation._propagate._cache._files._cache_file
    assert cached._source_stamp == compiling._source_digest(propagation.__name__)
    cached._source_stamp, before = None, cached._source_stamp
    try:
        assert not cached._load_index()  # numba goes by the stamp
    finally:
        cached._source_stamp = before

    (tmp_path / "packing.py").write_text("# edited")
    monkeypatch.setattr(packing, "__file__", str(tmp_path / "packing.py"))
    monkeypatch.setattr(compiling, "_source_digest", compiling._source_digest.__wrapped__)
    assert compiling._source_digest(propagation.__name__) != before
