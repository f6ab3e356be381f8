"""A small network that scores the classes: a linear model, plus one hidden layer of ReLUs.

A group lasso drops the inputs that tell nothing. All penalties grow with the noise in the labels,
as in the square-root lasso, so that one recipe serves clean tables and noisy ones.
"""

from dataclasses import dataclass

import numpy as np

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
        sums = on_grid(inputs) @ self.first + self.bias
        hidden, direct = np.hsplit(sums, [len(self.second)])
        return on_grid(np.maximum(hidden, 0)) @ self.second + direct


def on_grid(values: np.ndarray) -> np.ndarray:
    """Round to multiples of 2**-16. Sums of products of these are exact below 2**21."""
    return np.rint(np.multiply(values, 2.0**16, dtype=float)) * 2.0**-16


def softmax(logits: np.ndarray, axis: int) -> np.ndarray:
    # The floor keeps float32 clear of subnormal numbers, which are slow.
    odds = np.exp(np.maximum(logits - logits.max(axis=axis, keepdims=True), -30))
    return odds / odds.sum(axis=axis, keepdims=True)


def train_network(inputs: np.ndarray, targets: np.ndarray, n_hidden: int, n_steps: int) -> Network:
    """Fit centred float32 `inputs` to one-hot `targets` by Adam on the cross-entropy."""
    random, n = np.random.default_rng(0), len(inputs)
    network = _untrained(inputs, targets, n_hidden, random)
    optimisers = [_Optimiser(part) for part in (network.first, network.bias, network.second)]
    noise = _USUAL_NOISE
    for step in range(n_steps):
        batch = np.arange(step * _BATCH, step * _BATCH + min(n, _BATCH)) % n
        gradients, brier = _gradients(network, inputs[batch], targets[batch])
        noise += 0.1 * (brier - noise)
        _penalise(network, gradients, (noise / _USUAL_NOISE) ** 0.5 / n)
        for optimiser, gradient in zip(optimisers, gradients, strict=True):
            optimiser.descend(gradient, _RATE * min(1, 2 * (1 - step / n_steps)))
    return network


def _untrained(
    inputs: np.ndarray, targets: np.ndarray, n_hidden: int, random: np.random.Generator
) -> Network:
    width, n_classes = inputs.shape[1], targets.shape[1]
    length = np.sqrt(np.einsum("ij,ij->", inputs, inputs) / len(inputs)) or 1.0
    first = np.zeros((width, n_hidden + n_classes), np.float32)
    first[:, :n_hidden] = random.normal(0, 0.5 / length, (width, n_hidden))
    bias = np.append(np.zeros(n_hidden), np.log(targets.mean(axis=0))).astype(np.float32)
    return Network(first, bias, random.normal(0, 0.05, (n_hidden, n_classes)).astype(np.float32))


def _gradients(
    network: Network, inputs: np.ndarray, targets: np.ndarray
) -> tuple[list[np.ndarray], float]:
    """The mean cross-entropy's gradient for each field of the network, and the Brier score."""
    n_hidden = len(network.second)
    sums = inputs @ network.first + network.bias
    hidden = np.maximum(sums[:, :n_hidden], 0)
    errors = softmax(hidden @ network.second + sums[:, n_hidden:], axis=1) - targets
    by_score = errors / len(errors)
    by_sum = np.hstack([(by_score @ network.second.T) * (hidden > 0), by_score])
    gradients = [inputs.T @ by_sum, by_sum.sum(axis=0), hidden.T @ by_score]
    return gradients, float(np.vdot(errors, by_score))


def _penalise(network: Network, gradients: list[np.ndarray], strength: float) -> None:
    hidden, linear = slice(len(network.second)), slice(len(network.second), None)
    for part, lasso in ((hidden, _HIDDEN_LASSO), (linear, _LINEAR_LASSO)):
        weights = network.first[:, part]
        lengths = np.sqrt(np.einsum("ij,ij->i", weights, weights) + 1e-4)
        gradients[0][:, part] += weights * (strength * (_DECAY + lasso / lengths))[:, None]
    gradients[2] += network.second * (strength * _DECAY)


class _Optimiser:
    """Adam, which moves an array in place (Kingma and Ba, 2015)."""

    def __init__(self, values: np.ndarray) -> None:
        self._values, self._steps = values, 0
        self._mean, self._square = np.zeros_like(values), np.zeros_like(values)

    def descend(self, gradient: np.ndarray, rate: float) -> None:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.02 * (gradient * gradient - self._square)
        rate *= (1 - 0.98**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        self._values -= rate * self._mean / (np.sqrt(self._square) + 1e-5)
