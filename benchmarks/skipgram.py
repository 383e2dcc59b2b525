"""Skip-gram beside gensim, on the same walks and settings. AUC is of input·output on held-out reads.

citehop's time includes making the walks twice and counting them; gensim's is training alone.
"""

import numpy as np
from held_out import HeldOut
from measure import arguments, best_of, show
from peer_embeddings import gensim_skipgram

from citehop.engine.threads import use_threads
from citehop.models.embeddings.skipgram import train_skipgram
from citehop.models.embeddings.walks import Walks


def main() -> None:
    parser = arguments(__doc__, "a data set, such as geo")
    parser.add_argument("--walks", type=int, default=2, help="from each node")
    parser.add_argument("--window", type=int, default=Walks().window)
    given = parser.parse_args()
    held, settings = HeldOut(given.data), Walks(walks=given.walks, window=given.window)
    corpus, first_paper = settings.corpus(held.graph), held.graph.n_authors
    with use_threads(given.threads):
        Walks(walks=1, length=2, dimensions=8).fit(held.graph)  # loads the kernels
        seconds, ours = best_of(1, lambda: train_skipgram(corpus, settings))
    model, peer_seconds = gensim_skipgram(corpus, settings, given.threads)
    theirs = np.zeros((2, *ours[0].shape), np.float32)
    theirs[:, np.array(model.wv.index_to_key, int)] = model.wv.vectors, model.syn1neg
    show(
        [
            {
                "trainer": name,
                "seconds": spent,
                "× citehop": spent / seconds,
                "AUC, author in · paper out": held.auc(inputs, outputs[first_paper:]),
                "AUC, both ways": held.auc(np.c_[inputs, outputs], np.c_[outputs, inputs][first_paper:]),
            }
            for name, spent, (inputs, outputs) in (("citehop", seconds, ours), ("gensim", peer_seconds, theirs))
        ]
    )


if __name__ == "__main__":
    main()
