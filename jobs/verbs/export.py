from citehop.featurestore.features import FeatureReader
from citehop.featurestore.outputs import FilePath, check_output, write_output
from citehop.jobs.features.catalog import Catalog, current_manifest
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, job_threads, open_store
from citehop.jobs.verbs.materialize import materialize
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.frames import Table, TableKind, check_kind, convert
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Manifest


@public()
def export(
    features: str = "default",
    *,
    pairs: str = "test",
    out: FilePath | None = None,
    to: TableKind = "arrow",
    store: StoreLike = DEFAULT_STORE,
    batch_rows: int = 65_536,
    threads: int | None = None,
) -> Table | None:
    """A feature set with the pair set's keys and labels, in the input's row order, materialized first if need be.

    It is written to `out` in batches, or else returned.

    >>> features = citehop.export("highorder", pairs="test", to="pandas")
    >>> len(features), list(features.columns[:2])
    (300, ['author', 'paper'])
    """
    check_kind(to)
    opened = open_store(store)
    if out is not None:
        check_output(out)
        guard_outputs(opened, out)
    selection = Catalog(opened).select(features)
    current = current_manifest(opened, selection)
    # With everything in place this is a plain read, which need not wait for a writer.
    if not current.holds(pairs, selection):
        materialize(features, pairs=pairs, store=opened, threads=threads)

    def pull(manifest: Manifest) -> Table | None:
        reader = FeatureReader(opened.files, manifest, pairs, selection)
        if out is None:
            return convert(reader.table(), to)
        write_output(out, reader.batches(batch_rows))
        return None

    with job_threads(threads):
        return opened.read(pull)
