"""Matrix factorisation with the BPR loss, trained by `implicit`."""

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix

from citehop.engine.sparse.csr import binary, column_degrees, row_degrees
from citehop.engine.threads import thread_count
from citehop.models.embeddings.interface import EmbeddingModel, LearnedArrays
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Graph
from citehop.schemas.progress import progress_counter
from citehop.schemas.training import DEFAULT_SEED, Seed


class BprMf(EmbeddingModel):
    """A paper's last number is its bias, and an author's is 1. An author's own bias would cancel in the loss."""

    dimensions: int = Field(default=256, ge=1, le=2048)
    """The length of each vector."""
    epochs: int = Field(default=40, ge=1, le=10_000)
    """Passes over the reads."""
    learning_rate: float = Field(default=0.15, gt=0, le=1)
    """The size of each step."""
    l2: float = Field(default=0.01, ge=0)
    """The penalty on the vectors."""
    seed: Seed = DEFAULT_SEED

    @property
    def uses(self) -> tuple[str, ...]:
        return ("reads",)

    @property
    def extra(self) -> str | None:
        return "mf"

    def learn(self, graph: Graph, device: str = "cpu") -> LearnedArrays:
        from implicit.cpu.bpr import BayesianPersonalizedRanking
        from implicit.recommender_base import ModelFitError

        model = BayesianPersonalizedRanking(
            self.dimensions,
            self.learning_rate,
            self.l2,
            iterations=self.epochs,
            num_threads=thread_count(),
            random_state=self.seed,
        )
        reads = csr_matrix(binary(graph.reads))
        reads.indices, reads.indptr = reads.indices.astype(np.int32), reads.indptr.astype(np.int32)
        try:
            with progress_counter("BPR-MF", self.epochs, "epochs") as advance:
                model.fit(reads, show_progress=False, callback=lambda *_: advance())
        except ModelFitError:
            raise ConfigError(f"BPR-MF diverged at learning_rate {self.learning_rate}. Lower it.") from None
        authors, papers = model.user_factors, model.item_factors
        authors[row_degrees(graph.reads) == 0], papers[column_degrees(graph.reads) == 0] = 0, 0
        return {"authors": authors, "papers": papers}
