"""Generated tables of the kinds that businesses have: mixed columns, many of them irrelevant."""

from collections.abc import Callable

import numpy as np
import pandas as pd

_LEVELS = (2, 4, 3, 8, 2)


class _Customers:
    """Correlated traits, seen through skewed, counted and ranked columns, and five categories."""

    def __init__(self, n: int, n_numbers: int, seed: int) -> None:
        self.random = random = np.random.default_rng(seed)
        z = random.standard_normal((n_numbers, n))
        z += 0.5 * random.standard_normal((n_numbers, 2)) @ random.standard_normal((2, n))
        self.z = z / z.std(axis=1, keepdims=True)
        self.c = [random.choice(m, n, p=random.dirichlet(np.full(m, 3))) for m in _LEVELS]
        self.numbers = np.array([_seen(trait, at) for at, trait in enumerate(self.z)])

    def effect(self, category: int) -> np.ndarray:
        return self.random.standard_normal(_LEVELS[category])[self.c[category]]

    def linear(self, n_used: int = 6) -> np.ndarray:
        used = self.numbers[:n_used]
        score = self.random.standard_normal(n_used) / used.std(axis=1) @ used
        score += self.effect(0) + self.effect(1) + 0.5 * self.effect(3)
        return (score - score.mean()) / score.std()


def _seen(trait: np.ndarray, at: int) -> np.ndarray:
    count, rank = np.rint(np.exp(0.5 * trait + 0.7) - 0.5), trait.argsort().argsort() / len(trait)
    return (10 * trait + 50, np.exp(0.8 * trait + 3), count, rank)[at % 4]


def _churn(t: _Customers) -> list[np.ndarray]:
    complains = (t.z[2] > 1.2) & (t.z[0] < 0.3)
    overpays = (t.z[0] + 0.5 * t.z[4] > 1.6) & (t.c[0] == 0)
    roams = (t.c[4] == 1) & ((t.z[3] > 1.1) | (t.z[5] < -1.4))
    return [5.0 * complains + 5.0 * overpays + 5.0 * roams - 3.5]


def _approval(t: _Customers) -> list[np.ndarray]:
    passes = (t.z[0] > -0.3) & (t.z[1] < 0.6) & (t.c[1] != 0)
    return [np.where(passes | ((t.z[3] > 1) & (t.z[2] > 0)), 3.5, -3.5)]


def _response(t: _Customers) -> list[np.ndarray]:
    smooth = 0.8 * t.z[1] + 0.6 * t.z[0] ** 2 + 0.7 * t.z[4] * t.z[5] + 0.7 * t.effect(1)
    return [smooth + 1.5 * (t.z[2] > 0.7) - 1.2 * (t.z[3] < -0.5) * (t.c[0] == 0) - 1.5]


def _fraud(t: _Customers) -> list[np.ndarray]:
    flags = 3 * (t.z[1] > 1.3) + 2.5 * (np.abs(t.z[3]) > 1.5) + 1.5 * (t.c[1] == 1)
    return [flags + 0.8 * t.z[0] - 5.5]


def _plan(t: _Customers) -> list[np.ndarray]:
    return [
        2.2 * t.z[0] + 1.5 * t.effect(1),
        3 * (t.z[1] > 0.5) + 1.5 * t.z[2] - 1.5,
        4.5 * (t.z[3] > 0.8) * (t.c[0] == 0) + 1.5 * t.effect(2) - 1.5,
        1.5 * (t.z[4] - t.z[0]) - 3,
    ]


#: Kind -> its rows, its numbers, and the log odds of each class against the first.
KINDS: dict[str, tuple[int, int, Callable[[_Customers], list[np.ndarray]]]] = {
    "linear, noisy": (500, 12, lambda t: [1.8 * t.linear() - 1]),
    "linear, sharp": (1200, 12, lambda t: [10 * t.linear()]),
    "linear, wide": (1000, 40, lambda t: [2.5 * t.linear(15)]),
    "linear, rare": (3000, 12, lambda t: [1.8 * t.linear() - 4.3]),
    "churn rules": (3000, 12, _churn),
    "approval rules": (800, 12, _approval),
    "response": (2000, 12, _response),
    "fraud": (4000, 12, _fraud),
    "five plans": (2500, 12, _plan),
}


def business_table(kind: str, seed: int, n_more: int = 0) -> pd.DataFrame:
    """Draw a table of one of KINDS, with its classes in a column called `label`."""
    n, n_numbers, log_odds = KINDS[kind]
    table = _Customers(n + n_more, n_numbers, seed)
    scores = np.array([np.zeros(n + n_more), *log_odds(table)])
    frame = pd.DataFrame(table.numbers.T).add_prefix("n")
    for at, codes in enumerate(table.c):
        frame[f"c{at}"] = pd.Categorical(np.array(list("abcdefgh"))[codes])
    return frame.assign(label=(scores + table.random.gumbel(size=scores.shape)).argmax(axis=0))
