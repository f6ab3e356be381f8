"""Votes that fall smoothly with distance, and how fast they should fall."""

from dataclasses import dataclass
from typing import Self

import numpy as np

#: The distance to this neighbour, or to the last of fewer, tells how dense the rows are.
_REFERENCE = 20
_RATES = 2.0 ** np.arange(-1, 7)
#: Before any evidence the rate's logarithm is normal about this rate's, with this deviation.
_USUAL_RATE, _RATE_DOUBT = 4.0, 0.4
#: The prior shares that are tried, in rows' worth of the vote.
_PRIOR_ROWS = np.array([0.3, 1, 3, 10, 30, 100])
MOST_PRIOR_SHARE = 0.1


@dataclass(frozen=True)
class Kernel:
    """A vote is `exp(-rate * distance / width)`.

    The width is the mean of the query's own distance to its 20th neighbour and the usual one. The
    first alone would swamp a rare class at the thin edge of the rows, and the second alone would
    leave an outlying query to its nearest row.
    """

    rate: float = _USUAL_RATE
    usual_distance: float = 0.0
    #: This share of the whole vote is spread by class size, so that no class has probability 0.
    prior_share: float = MOST_PRIOR_SHARE

    @classmethod
    def learn(
        cls, distances: np.ndarray, agreement: np.ndarray, priors: np.ndarray, n: int
    ) -> Self:
        """Learn from some held-out rows' neighbours among `n` voters.

        `agreement`, (m, k), is 1 where a neighbour has the row's class, and `priors`, (m,), is that
        class's share of the voters. Each pair of rate and prior share counts by its likelihood,
        which is steadier than taking the best pair.
        """
        usual = _rounded(np.median(_reference(distances)))
        gaps, agreement = _gaps(distances, usual).astype(np.float32), agreement.astype(np.float32)
        prior_shares = np.minimum(_PRIOR_ROWS / n, MOST_PRIOR_SHARE)
        fits = np.empty((len(_RATES), len(prior_shares)))
        for at, rate in enumerate(_RATES.tolist()):
            votes = np.exp(-np.minimum(rate * gaps, 60))
            own = np.einsum("ij,ij->i", votes, agreement) / votes.sum(axis=1)
            fits[at] = np.log(own + prior_shares[:, None] * (priors - own) + 1e-9).sum(axis=1)
        fits -= 0.5 * (np.log(_RATES / _USUAL_RATE)[:, None] / _RATE_DOUBT) ** 2
        belief = np.exp(fits - fits.max())
        rate = np.exp(np.average(np.log(_RATES), weights=belief.sum(axis=1)))
        prior_share = np.exp(np.average(np.log(prior_shares), weights=belief.sum(axis=0)))
        return cls(_rounded(rate), usual, _rounded(prior_share))

    def votes(self, distances: np.ndarray) -> np.ndarray:
        """The votes of neighbours at these ascending distances, (m, k); the nearest has 1."""
        return np.exp(-self.rate * _gaps(distances, self.usual_distance))


def _reference(distances: np.ndarray) -> np.ndarray:
    return distances[:, :_REFERENCE][:, -1:]


def _gaps(distances: np.ndarray, usual: float) -> np.ndarray:
    """How much farther than the nearest each neighbour is, in widths."""
    width = _reference(distances) / 2 + usual / 2
    # Among many copies the width is 0, and the copies take the whole vote.
    width = np.maximum(width, np.maximum(distances[:, -1:] * 1e-6, np.finfo(float).tiny))
    return (distances - distances[:, :1]) / width


def _rounded(value: float) -> float:
    """To two digits, because the last ones vary with the CPU."""
    return float(f"{value:.2g}")
