import pytest

from citehop import jobs
from citehop.featurestore import Store


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, exactly as given, to a file under the test's folder."""

    def written(name, content):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return written


@pytest.fixture
def ingest(tmp_path):
    """Ingests into the test's one store, without text vectors unless asked, and returns a function from SQL to rows."""
    store = Store(tmp_path / "store")

    def rows(query):
        return [tuple(row.values()) for row in store.sql(query, to="arrow").to_pylist()]

    def ingested(*paths, **options):
        jobs.ingest(*paths, store=store, **{"text_model": "none", **options})
        return rows

    ingested.store = store
    return ingested
