"""Skip-gram on gensim, LightGCN on torch.sparse and CIR on scipy, as one would write them without citehop."""

import time
import warnings

import numpy as np
import torch
from gensim.models import Word2Vec
from scipy import sparse
from torch.nn import functional


def gensim_skipgram(corpus, settings, threads, share=1.0):
    """The model, and the seconds of training alone on a share of the walks, which are made beforehand."""
    names, sentences = [str(node) for node in range(corpus.nodes)], []
    for walk in corpus:
        sentences.append([names[node] for node in walk])
        if len(sentences) >= share * len(corpus.starts):
            break
    model = Word2Vec(
        vector_size=settings.dimensions,
        window=settings.window,
        negative=settings.negatives,
        alpha=settings.learning_rate,
        sg=1,
        min_count=1,
        workers=threads,
    )
    model.build_vocab_from_freq({name: count for name, count in zip(names, corpus.counts(), strict=True) if count})
    started = time.perf_counter()
    model.train(sentences, total_examples=len(sentences), epochs=settings.epochs)
    return model, time.perf_counter() - started


class PlainLightGcn:
    """It is handed citehop's adjacency and batches, so that both do the same steps."""

    def __init__(self, model, adjacency):
        with warnings.catch_warnings(action="ignore"):
            parts = map(torch.from_numpy, (adjacency.indptr, adjacency.indices, adjacency.data))
            self.adjacency = torch.sparse_csr_tensor(*parts, adjacency.shape)
        torch.manual_seed(model.seed)
        self.model, self.table = model, torch.nn.Embedding(adjacency.shape[0], model.dimensions)
        torch.nn.init.normal_(self.table.weight, std=0.01)
        self.optimiser = torch.optim.Adam(self.table.parameters(), model.learning_rate, model.betas)

    def propagate(self):
        layers = [self.table.weight]
        for _ in range(self.model.layers):
            layers.append(torch.sparse.mm(self.adjacency, layers[-1]))
        return sum(layers[1:], layers[0]) / len(layers)

    def epoch(self, batches):
        for author, papers in batches:
            nodes = [torch.from_numpy(np.ascontiguousarray(side)).long() for side in (author, *papers.T)]
            mixed = self.propagate()
            own, read, unread = (mixed.index_select(0, side) for side in nodes)
            penalty = sum(self.table(side).square().sum() for side in nodes) / (2 * len(author))
            loss = functional.softplus((own * (unread - read)).sum(1)).mean() + self.model.l2 * penalty
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()


def scipy_cir(reads, similarity="jc"):
    """φ on a bipartite graph, as (authors × papers, papers × authors), a band of sources at a time to bound memory."""

    def into_rows(matrix):
        by_source = matrix.T.tocsr()
        degrees, bands = np.diff(by_source.indptr).astype(np.float32), []
        for first in range(0, len(degrees), 4096):
            band = by_source[first : first + 4096]
            shared = band @ matrix
            own, other = np.repeat(degrees[first : first + 4096], np.diff(shared.indptr)), degrees[shared.indices]
            if similarity == "jc":
                shared.data /= own + other - shared.data
            elif similarity != "cn":
                shared.data /= (own * other) ** (0.5 if similarity == "sc" else 1)
            bands.append((shared @ by_source).multiply(band))
        return sparse.diags_array(1 / np.maximum(np.diff(matrix.indptr), 1)) @ sparse.vstack(bands).T.tocsr()

    return into_rows(reads), into_rows(reads.T.tocsr())
