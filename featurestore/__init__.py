"""What lasts: readers of users' files, vocabularies, snapshots, pair sets, parts, the manifest and SQL."""

from citehop.featurestore.store import Store

__all__ = ["Store"]
