"""LightGCN (He et al., SIGIR 2020), and CAGCN and CAGCN* (Wang et al., WWW 2023) as its edge weightings.

Only training needs torch, and lives in `lightgcn_training`.
"""

from citehop.models.embeddings.interface import LearnedArrays
from citehop.models.embeddings.lightgcn_layers import LightGcnLayers
from citehop.models.processes import uses_library
from citehop.schemas.graph import Graph


class LightGcn(LightGcnLayers):
    @uses_library("torch")
    def learn(self, graph: Graph, device: str = "cpu") -> LearnedArrays:
        """The nodes' vectors before propagation, at the checkpoints `best` and `early`, and `layer_weights`."""
        from citehop.models.embeddings.lightgcn_training import train

        return train(self, graph, device)
