"""A multilayer perceptron over numbers and labels.

One definition serves JAX, for training, and NumPy, for acting: a saved policy loads and runs without importing JAX.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from outgrow.core.spec import Spec
from outgrow.core.types import Array

Parameters = dict[str, Array]


@dataclass(frozen=True)
class Network:
    categories: tuple[int, ...]
    """For each feature, its number of labels, or 0 if it is a number."""
    hidden: tuple[int, ...]
    outputs: int
    layer_norm: bool = False
    dueling: bool = False

    @classmethod
    def over(cls, spec: Spec, hidden: tuple[int, ...], outputs: int, **options: bool) -> Network:
        return cls(tuple(len(feature.categories or ()) for feature in spec.features), hidden, outputs, **options)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        widths = (self.categories.count(0), *self.hidden, self.outputs + self.dueling)
        shapes: dict[str, tuple[int, ...]] = {}
        for layer, (inputs, outputs) in enumerate(pairwise(widths)):
            shapes |= {f"weight{layer}": (inputs, outputs), f"bias{layer}": (outputs,)}
        if any(self.categories):
            shapes["embedding"] = (sum(self.categories), self.hidden[0])
        return shapes

    def init(self, random: np.random.Generator, output_bias: float = 0.0) -> Parameters:
        """Fresh parameters whose outputs all start close to `output_bias`."""
        last = len(self.hidden)
        parameters = {}
        for name, shape in self.shapes.items():
            fan_in = shape[0] if name.startswith("weight") and name != "weight0" else len(self.categories)
            bound = np.sqrt(3 / fan_in)
            # Random biases in the first layer spread its kinks over the input's range, away from the origin.
            if name.startswith("bias") and name != "bias0":
                bound = 0.0
            if name == f"weight{last}":
                bound *= 0.01
            parameters[name] = random.uniform(-bound, bound, shape).astype(np.float32)
        parameters[f"bias{last}"] += np.float32(output_bias)
        return parameters

    def __call__(self, parameters: Parameters, inputs: Array) -> Array:
        """Map scaled features [..., features] to outputs [..., outputs]."""
        xp = inputs.__array_namespace__()
        x = self._first_layer(parameters, inputs)
        for layer in range(1, len(self.hidden) + 1):
            if self.layer_norm:
                x = x - _row_mean(x)
                x = x * (1 / xp.sqrt(_row_mean(x * x) + 1e-5))
            x = _relu(x) @ parameters[f"weight{layer}"] + parameters[f"bias{layer}"]
        if self.dueling:
            advantages = x[..., 1:]
            return x[..., :1] + advantages - _row_mean(advantages)
        return x

    def _first_layer(self, parameters: Parameters, inputs: Array) -> Array:
        if "embedding" not in parameters:
            return inputs @ parameters["weight0"] + parameters["bias0"]
        numbers, labels, offsets = self._columns
        codes = inputs[..., labels].astype(np.int32)
        # A look-up equals a product with one-hot labels, at a cost that does not grow with their number.
        # An unseen label adds nothing, so the other features decide.
        embedded = (parameters["embedding"][codes + offsets] * (codes >= 0)[..., None]).sum(-2)
        return inputs[..., numbers] @ parameters["weight0"] + parameters["bias0"] + embedded

    @cached_property
    def _columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sizes = np.array(self.categories)
        labels = np.flatnonzero(sizes)
        return np.flatnonzero(sizes == 0), labels, (np.cumsum(sizes) - sizes)[labels]


def _row_mean(x: Array) -> Array:
    return x.sum(-1, keepdims=True) * (1 / x.shape[-1])  # NumPy's mean() is several times slower on one row.


def _relu(x: Array) -> Array:
    # Each form is the quicker in its library: the gradient of JAX's maximum() also checks for ties.
    return np.maximum(x, 0) if isinstance(x, np.ndarray) else x.__array_namespace__().where(x <= 0, 0, x)
