"""A test must not shape the text model: its words would else decide which directions the others' vectors have."""

from collections.abc import Iterator
from contextlib import contextmanager

from citehop.engine.sparse.csr import column_degrees
from citehop.featurestore.store import StoreVersion
from citehop.jobs.datasets.content import vectors_fitted_on
from citehop.schemas.manifest import Snapshot


@contextmanager
def fitted_on_visible_text(store: StoreVersion, snapshot: Snapshot) -> Iterator[None]:
    """Within this, the store's graphs have text vectors in a space that saw no paper which the snapshot hides."""
    content = None
    if "content" in store.manifest.dataset.tables:
        whole, visible = (store.graph(own, ("content",)) for own in (Snapshot(), snapshot))
        assert whole.content is not None and visible.content is not None
        is_unborn = whole.content.any(axis=1) & ~visible.content.any(axis=1)
        is_hidden = is_unborn | ((column_degrees(whole.wrote) > 0) & (column_degrees(visible.wrote) == 0))
        del whole, visible
        if is_hidden.any():
            content = vectors_fitted_on(store.files, store.manifest.dataset, store.ids["paper"], ~is_hidden)
    with store.seeing_content(content):
        yield
