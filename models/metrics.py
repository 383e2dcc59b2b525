"""How good some scores are."""

import numpy as np
from numpy import ndarray


def classification_metrics(labels: ndarray, scores: ndarray, weights: ndarray | None = None) -> dict[str, float]:
    """AUC, and F1, precision and recall at the threshold where F1 is highest (`score >= threshold`)."""
    from sklearn.metrics import precision_recall_curve, roc_auc_score

    precision, recall, thresholds = precision_recall_curve(labels, scores, sample_weight=weights)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
    best = int(f1[:-1].argmax())
    return {
        "f1": float(f1[best]),
        "auc": float(roc_auc_score(labels, scores, sample_weight=weights)),
        "precision": float(precision[best]),
        "recall": float(recall[best]),
        "threshold": float(thresholds[best]),
    }
