"""What the views of smooth directions share."""

from citehop.engine.sparse.layouts import KernelCsr
from citehop.engine.sparse.matrix import Matrix
from citehop.models.smoothing import whole_graph
from citehop.schemas.view import Columns, Context, kept


def kept_whole_graph(context: Context) -> Matrix:
    def lay_out() -> Columns:
        indptr, indices, _ = whole_graph(context.graph).rows
        return {"indptr": indptr, "indices": indices}

    layout = KernelCsr(**kept(context, "joint graph", None, lay_out))
    return Matrix.ones(layout, len(layout.indptr) - 1, is_symmetric=True)
