"""The directions in which rows spread most, at a cost in line with their width."""

import numpy as np


def widest_directions(rows: np.ndarray, count: int) -> np.ndarray:
    """An orthonormal basis near the first principal axes of centred rows, by subspace iteration."""
    start = np.random.default_rng(0).standard_normal((len(rows), count))
    return np.linalg.qr(rows.T @ (rows @ (rows.T @ start)))[0]
