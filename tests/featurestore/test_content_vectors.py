import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from citehop import jobs
from citehop.featurestore import Store
from citehop.featurestore.files import ROW_GROUP_ROWS
from citehop.jobs.runtime.opening import writing_job


def test_a_job_shares_its_content_until_an_ingest_changes_it(tmp_path):
    papers = ROW_GROUP_ROWS + 700
    vectors = np.random.default_rng(0).random((papers, 3), np.float32)
    reads = pa.table({"author": np.arange(papers) % 7, "paper": np.arange(papers)})
    jobs.ingest(reads=reads, content=vectors, store=tmp_path / "store")
    with writing_job(Store(tmp_path / "store")) as store:
        content = store.graph().content
        assert_array_equal(content, np.pad(vectors, ((1, 0), (0, 0))))
        assert store.graph().content is content
        with pytest.raises(ValueError, match="read-only"):
            content[1] = 0
        jobs.ingest(content=2 * vectors, store=store)
        assert_array_equal(store.graph().content, 2 * content)
