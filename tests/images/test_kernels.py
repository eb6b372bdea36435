"""The quick convolutions against the plain ones."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from outgrow.core.screen import Screen
from outgrow.core.spec import Spec
from outgrow.networks import kernels
from outgrow.networks.network import Network

CASES = {
    "Nature's first": ((4, 36, 36, 1), 8, 4, 32),
    "Nature's second, with a row and a column left over": ((1, 9, 11, 32), 4, 2, 64),
    "Nature's third": ((1, 5, 4, 64), 3, 1, 64),
    "stacked colours": ((2, 17, 13, 3), 8, 4, 32),
    "MinAtar's": ((1, 10, 10, 4), 3, 1, 16),
    "narrow planes": ((3, 8, 9, 2), 3, 1, 16),
    "dense": ((1, 1, 1, 200), 1, 1, 24),
}


def value_and_gradients(convolve, x, kernel):
    y, pull = jax.vjp(convolve, x, kernel)
    return y, *pull(jnp.cos(jnp.arange(y.size, dtype=jnp.float32)).reshape(y.shape))


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-5), (True, 1e-2)])
@pytest.mark.parametrize("case", CASES)
def test_quick_gradients_equal_the_plain_ones(case, bfloat16, tolerance):
    (shape, size, stride, filters), random = CASES[case], np.random.default_rng(0)
    x = random.standard_normal((3, *shape), np.float32)
    kernel = random.standard_normal((shape[0], size, size, shape[3], filters), np.float32)
    run = jax.jit(value_and_gradients, static_argnums=0)
    with jax.default_matmul_precision("highest"):
        quick = run(lambda *sides: kernels.convolve(*sides, stride, bfloat16=bfloat16), x, kernel)
        plain = run(lambda *sides: kernels.plain_convolve(*sides, stride), x, kernel)
    for ours, theirs in zip(quick, plain, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance * np.abs(theirs).max())


def test_a_convolution_by_hand():
    x, kernel = np.arange(9.0).reshape(1, 1, 3, 3, 1), np.float32([[1, 0], [0, -2]]).reshape(1, 2, 2, 1, 1)
    assert kernels.convolve(jnp.array(x), kernel, 1, bfloat16=False).ravel().tolist() == [-8, -9, -11, -12]


@pytest.mark.parametrize("shape", [(4, 40, 36), (10, 10, 7), (2, 9, 8, 3), (12, 12)])
def test_numpy_the_cpu_and_other_devices_compute_one_network(shape, monkeypatch):
    spec, random = Spec((), (0, 1, 2)).showing(Screen(shape)), np.random.default_rng(0)
    network = Network.over(spec, (8,), 3, dueling=True)
    parameters, rows = network.init(random), random.standard_normal((35, spec.width), np.float32)
    expected = network(parameters, rows)
    for backend in (jax.default_backend(), "gpu"):
        monkeypatch.setattr(jax, "default_backend", lambda backend=backend: backend)
        with jax.default_matmul_precision("highest"):
            np.testing.assert_allclose(jax.jit(lambda *given: network(*given))(parameters, rows), expected, atol=1e-6)


def test_the_networks_have_their_published_sizes():
    def size(screen, width, actions):
        network = Network.over(Spec((), tuple(range(actions))).showing(screen), (width,), actions)
        return sum(np.prod(shape) for shape in network.shapes.values())

    assert size(Screen((4, 84, 84), stack=4), 512, 18) == 8224 + 32_832 + 36_928 + 1_606_144 + 9234
    assert size(Screen((10, 10, 4)), 128, 6) == 592 + 131_200 + 774
