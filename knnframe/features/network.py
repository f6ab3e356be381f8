"""A small network that scores the classes: a linear model, plus one hidden layer of ReLUs.

A group lasso drops the inputs that tell nothing. All penalties grow with the noise in the labels,
as in the square-root lasso, so that one recipe serves clean tables and noisy ones.
"""

from dataclasses import dataclass

import numpy as np

from knnframe.threads import heed_interrupt

_BATCH, _RATE = 256, 0.02
#: The penalties in rows' worth of evidence, for labels whose Brier score is `_USUAL_NOISE`. An
#: input pays more for its way to the hidden layer, so that a linear rule stays linear.
_DECAY, _HIDDEN_LASSO, _LINEAR_LASSO, _USUAL_NOISE = 2.0, 16.0, 8.0, 0.3


@dataclass(frozen=True, eq=False)
class Network:
    """Weights on a grid, so that every product and sum is exact and no BLAS can round it."""

    first: np.ndarray  # (inputs, hidden + classes) to the hidden layer, then straight to the scores
    bias: np.ndarray  # (hidden + classes,)
    second: np.ndarray  # (hidden, classes)

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """The logits, (n, classes), of (n, inputs) values."""
        sums = on_grid(inputs) @ self.first
        sums += self.bias
        hidden, direct = np.hsplit(sums, [len(self.second)])
        return on_grid(np.maximum(hidden, 0)) @ self.second + direct


def on_grid(values: np.ndarray) -> np.ndarray:
    """Round to multiples of 2**-16. Sums of products of these are exact below 2**21."""
    # The last bit of a float64 of this size is worth 2**-16.
    rounded = np.add(values, 1.5 * 2**36, dtype=float)
    rounded -= 1.5 * 2**36
    return rounded


def softmax(logits: np.ndarray) -> np.ndarray:
    """The chances that (classes, n) logits stand for."""
    # The floor keeps float32 clear of subnormal numbers, which are slow.
    odds = np.exp(np.maximum(logits - logits.max(axis=0), -30))
    return odds / odds.sum(axis=0)


def train_network(inputs: np.ndarray, targets: np.ndarray, n_hidden: int, n_steps: int) -> Network:
    """Fit centred float32 `inputs` to one-hot `targets` by Adam (Kingma and Ba, 2015)."""
    n, untrained = len(inputs), _untrained(inputs, targets, n_hidden)
    # All the weights are views of one vector, so that a step of Adam is a few long operations.
    weights = np.concatenate([each.ravel("F") for each in untrained], dtype=np.float32)
    gradient, mean, square = np.zeros((3, len(weights)), np.float32)
    network, slopes = _shaped_as(untrained, weights), _shaped_as(untrained, gradient)
    noise = _USUAL_NOISE
    for step in range(n_steps):
        heed_interrupt()
        batch = np.arange(step * _BATCH, step * _BATCH + min(n, _BATCH)) % n
        brier = _backpropagate(network, slopes, inputs.take(batch, 0), targets.take(batch, 0))
        noise += 0.1 * (brier - noise)
        _penalise(network, slopes, (noise / _USUAL_NOISE) ** 0.5 / n)
        mean += 0.1 * (gradient - mean)
        square += 0.02 * (gradient * gradient - square)
        unbiased = (1 - 0.98 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))
        rate = _RATE * min(1, 2 * (1 - step / n_steps)) * unbiased
        weights -= rate * mean / (np.sqrt(square) + 1e-5)
    return network


def _untrained(inputs: np.ndarray, targets: np.ndarray, n_hidden: int) -> list[np.ndarray]:
    random, width, n_classes = np.random.default_rng(0), inputs.shape[1], targets.shape[1]
    length = np.sqrt(np.einsum("ij,ij->", inputs, inputs) / len(inputs)) or 1.0
    first = np.pad(random.normal(0, 0.5 / length, (width, n_hidden)), ((0, 0), (0, n_classes)))
    bias = np.append(np.zeros(n_hidden), np.log(targets.mean(axis=0)))
    return [first, bias, random.normal(0, 0.05, (n_hidden, n_classes))]


def _shaped_as(fields: list[np.ndarray], vector: np.ndarray) -> Network:
    """Each unit's weights lie together, so that NumPy works along long runs."""
    parts = np.split(vector, np.cumsum([each.size for each in fields]))
    return Network(*(parts[at].reshape(each.shape, order="F") for at, each in enumerate(fields)))


def _backpropagate(
    network: Network, slopes: Network, inputs: np.ndarray, targets: np.ndarray
) -> float:
    """Put the mean cross-entropy's gradient in `slopes`, and give the Brier score."""
    sums = network.first.T @ inputs.T  # (hidden + classes, n)
    sums += network.bias[:, None]
    hidden, direct = sums[: len(network.second)], sums[len(network.second) :]
    is_on = (hidden > 0).astype(np.float32)
    hidden *= is_on
    errors = softmax(network.second.T @ hidden + direct) - targets.T
    # From here on, each sum gives way to the gradient by it.
    np.divide(errors, len(inputs), out=direct)
    np.matmul(direct, hidden.T, out=slopes.second.T)
    np.multiply(network.second @ direct, is_on, out=hidden)
    np.matmul(sums, inputs, out=slopes.first.T)
    np.einsum("ij->i", sums, out=slopes.bias)
    return float(np.vdot(errors, direct))


def _penalise(network: Network, slopes: Network, strength: float) -> None:
    hidden, linear = slice(len(network.second)), slice(len(network.second), None)
    for part, lasso in ((hidden, _HIDDEN_LASSO), (linear, _LINEAR_LASSO)):
        weights = network.first.T[part]
        lengths = np.sqrt(np.einsum("ij,ij->j", weights, weights) + 1e-4)
        slopes.first.T[part] += weights * (strength * _DECAY + strength * lasso / lengths)
    slopes.second[:] += network.second * (strength * _DECAY)
