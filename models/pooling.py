"""The three columns of a `Pooled` hop."""

from numpy import ndarray

from citehop.engine.sparse.frontier import Pooled


def named(prefix: str, pooled: Pooled) -> dict[str, ndarray]:
    return {prefix: pooled.total, f"{prefix}_peak": pooled.peak, f"{prefix}_breadth": pooled.breadth}


def described(prefix: str, value: str, over: str) -> dict[str, str]:
    """The descriptions of the columns that `named` gives."""
    return {
        prefix: f"Weighted sum of {value} over {over}",
        f"{prefix}_peak": f"Largest {value} among {over}",
        f"{prefix}_breadth": f"Mean fourth root of {value} over {over}",
    }
