"""Columns whose values are categories, not amounts.

A view gives a category as a hash of its value, which no later ingest can move. LightGBM wants small codes, so each
model numbers the hashes that it was trained on, and keeps that list in its text as LightGBM does for pandas.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import xxhash
from numpy import ndarray

SUFFIX = "__category"
"""Any view's column whose name ends so holds categories."""

_HASHES = 1 << 24  # the whole numbers that float32 holds exactly
_MOST_CATEGORIES = 1024
_TRAILER = "\npandas_categorical:"


def hashed(values: Iterable[str]) -> ndarray:
    return np.array([xxhash.xxh3_64_intdigest(value.encode()) % _HASHES for value in values], np.float32)


def categorical_columns(names: Sequence[str]) -> list[int]:
    return [position for position, name in enumerate(names) if name.endswith(SUFFIX)]


@dataclass(frozen=True)
class Categories:
    """By a column's position, its sorted values. A value's code is its place among them."""

    values: dict[int, ndarray]

    @classmethod
    def seen_in(cls, features: ndarray, names: Sequence[str]) -> Self:
        """The commonest of each column, from features shaped (rows, columns)."""
        values = {}
        for position in categorical_columns(names):
            column = features[:, position]
            distinct, counts = np.unique(column[np.isfinite(column)], return_counts=True)
            values[position] = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]])
        return cls(values)

    @classmethod
    def kept_in(cls, booster: str) -> Self:
        _, has_trailer, trailer = booster.rpartition(_TRAILER)
        lists = json.loads(trailer) if has_trailer else None
        if not lists:
            return cls({})
        positions = categorical_columns(booster.partition("\nfeature_names=")[2].partition("\n")[0].split())
        return cls({position: np.array(own, np.float32) for position, own in zip(positions, lists, strict=True)})

    def added_to(self, booster: str) -> str:
        """LightGBM's text of a booster that was trained on the codes."""
        if not self.values:
            return booster
        lists = [values.tolist() for values in self.values.values()]
        return f"{booster.partition(_TRAILER)[0]}{_TRAILER}{json.dumps(lists)}\n"

    def coded(self, features: ndarray) -> ndarray:
        """The features, shaped (rows, columns), with codes for categories. One that has no code counts as missing."""
        if not self.values:
            return features
        coded = features.copy(order="K")
        for position, known in self.values.items():
            column = features[:, position]
            codes = known.searchsorted(column)
            coded[:, position] = np.where(np.r_[known, np.nan][codes] == column, codes, np.nan)
        return coded
