"""Matrices that a view makes of several relations. Laying them out would be most of the time of one pair's features."""

from collections.abc import Callable

from citehop.engine.sparse.layouts import KernelCsr
from citehop.engine.sparse.matrix import Matrix
from citehop.models.smoothing import whole_graph
from citehop.schemas.view import Columns, Context, kept


def kept_matrix(context: Context, name: str, build: Callable[[], Matrix]) -> Matrix:
    """The matrix of ones that `build` makes, laid out by rows and by columns."""

    def lay_out() -> Columns:
        matrix = build()
        both = {"rows": matrix.rows, "columns": matrix.T.rows}
        return {
            f"{way}.{part}": getattr(layout, part) for way, layout in both.items() for part in ("indptr", "indices")
        }

    arrays = kept(context, name, None, lay_out)
    rows, columns = (KernelCsr(arrays[f"{way}.indptr"], arrays[f"{way}.indices"]) for way in ("rows", "columns"))
    matrix = Matrix.ones(rows, len(columns.indptr) - 1)
    matrix.T.shared("rows", lambda: columns)
    return matrix


def kept_whole_graph(context: Context) -> Matrix:
    """The matrix of `whole_graph`, which is its own transpose."""

    def lay_out() -> Columns:
        indptr, indices, _ = whole_graph(context.graph).rows
        return {"indptr": indptr, "indices": indices}

    layout = KernelCsr(**kept(context, "joint graph", None, lay_out))
    return Matrix.ones(layout, len(layout.indptr) - 1, is_symmetric=True)
