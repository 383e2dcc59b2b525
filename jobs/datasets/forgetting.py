"""Taking a pair set out of a manifest, with all that was made from it."""

from citehop.schemas.manifest import Manifest


def forget_pairs(draft: Manifest, name: str) -> None:
    draft.pair_set(name)
    # A holdout that was drawn around this set has no snapshot without it.
    drawn_around = [other for other, pair_set in draft.pairs.items() if name in pair_set.snapshot.without]
    for pairs in {name, *drawn_around}:
        del draft.pairs[pairs]
        draft.features.pop(pairs, None)
        draft.scores.pop(pairs, None)
