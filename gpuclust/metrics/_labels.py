"""Labels of any kind, as consecutive codes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._arrays import to_numpy


class Labels(NamedTuple):
    codes: np.ndarray  # int32, on the host
    noise: np.ndarray  # whether each label is -1


def encode(labels: Any, n: int) -> Labels:
    """Check one label for each of `n` rows: integers, strings or other values that sort."""
    values = to_numpy(labels)
    if values.dtype.kind == "U" and isinstance(labels, list | tuple):
        values = np.array(labels, dtype=object)  # or NumPy would spell NaN and -1 as text
    if values.shape == (n, 1):
        values = values[:, 0]
    if values.shape != (n,):
        raise ValueError(f"labels has shape {values.shape}, but X has {n} rows: expected ({n},)")
    try:
        missing = (values != values) | (np.equal(values, np.array(None)) if values.dtype == object else False)
        if missing.any():
            raise ValueError(f"labels has a missing value (NaN or None) in row {missing.argmax()}")
        names, codes = np.unique(values, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"labels must be all numbers or all text, with none missing: {error}") from None
    return Labels(codes.astype(np.int32), np.array([name == -1 for name in names.tolist()])[codes])
