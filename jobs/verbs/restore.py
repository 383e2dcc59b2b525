from citehop.featurestore.history import add_version, find_version, holdings, load_version
from citehop.featurestore.matrices import keep_matrices
from citehop.featurestore.sources import is_another_graph, source_names
from citehop.jobs.datasets.forgetting import forget_pairs
from citehop.jobs.features.catalog import keep_known_views
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.verbs._results import Restored
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import DamagedFileError
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Manifest
from citehop.schemas.progress import log


@public()
def restore(version: int | None = None, *, store: StoreLike = DEFAULT_STORE) -> Restored:
    """Bring back an earlier dataset, with the pair sets that the user had then. By default, undo the last change.

    The SQL table `versions` lists the numbers. What is replaced becomes a version itself, so a second `restore`
    undoes the first. Pair sets that were added later stay, except a `test` that belongs to another graph.

    Args:
        version: A number from the SQL table `versions`.

    >>> gone = citehop.drop("pairs", "test")
    >>> citehop.restore().pairs
    ['test']
    """
    with writing_job(store, as_stored=True) as opened, opened.editing() as draft:
        wanted = find_version(draft, version)
        earlier = load_version(opened.files, wanted)
        for file, owner in earlier.files().items():
            if not opened.files.is_intact(file):
                raise DamagedFileError(
                    f"Version {earlier.version} cannot be restored: {opened.path / file}, of {owner}, is missing or "
                    "is not what was written. `citehop restore --list` shows the other versions."
                )
        _restore_pairs(draft, earlier, wanted.followed_by)
        draft.dataset = earlier.dataset
        keep_matrices(opened.files, draft)
        keep_known_views(opened, draft)
        if holdings(draft) == holdings(opened.manifest):
            log.info("The store already holds all of version %d.", earlier.version)
        else:
            add_version(opened.files, opened.manifest, draft)
            log.info("Restored version %d. `citehop restore` undoes this.", earlier.version)
    restored = {
        "restored": earlier.version,
        "sources": source_names(earlier.dataset.sources),
        "pairs": list(earlier.pairs),
        **earlier.dataset.rows,
    }
    return Restored(restored)


def _restore_pairs(draft: Manifest, earlier: Manifest, followed_by: tuple[str, ...]) -> None:
    leaving = set(followed_by)
    if "test" not in earlier.pairs and is_another_graph(draft.dataset.sources, earlier.dataset.sources):
        leaving.add("test")
    for name in sorted(leaving & holdings(draft).pairs.keys()):
        forget_pairs(draft, name)
        log.info("The pair set %r leaves with the change that brought it.", name)
    for name, pair_set in earlier.pairs.items():
        # SQL ignores case, so a name that differs by case alone is the same name.
        for later in [other for other in draft.pairs if other != name and other.lower() == name.lower()]:
            forget_pairs(draft, later)
        draft.pairs[name] = pair_set
