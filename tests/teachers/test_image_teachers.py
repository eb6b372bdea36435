"""Teachers in an environment of images."""

import functools

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium import spaces
from teachers.test_files import advice, write_zip  # noqa: F401 (a fixture)

import outgrow


class Noise(gym.Env):
    action_space = spaces.Discrete(3)

    def __init__(self, shape):
        self.observation_space = spaces.Box(0, 255, shape, np.uint8)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.integers(256, size=self.observation_space.shape, dtype=np.uint8), {}

    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}


SMALL = functools.partial(Noise, (8, 9, 3))


def onnx_file(folder, declared):
    """Its scores are the second, third and fourth entries of its input."""
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 18]>
        teacher ({declared} image) => (float[N, 3] scores) <int64[3] chosen = {{1, 2, 3}}> {{
            numbers = Cast<to = 1>(image)
            flat = Flatten(numbers)
            scores = Gather<axis = 1>(flat, chosen)
        }}""")
    onnx.save(model, folder / "teacher.onnx")
    return folder / "teacher.onnx"


@pytest.mark.parametrize(
    ("declared", "pixels"),
    [
        ("float[N, 216]", [1, 2, 3]),
        ("uint8[1, 8, 9, 3]", [1, 2, 3]),
        ("float[N, 3, 8, 9]", [3, 6, 9]),
        ("uint8[N, 3, H, W]", [3, 6, 9]),
    ],
)
def test_an_onnx_model_gets_the_shape_and_type_that_it_declares(tmp_path, declared, pixels):
    log = outgrow.collect(onnx_file(tmp_path, declared), env=SMALL, steps=20)
    assert log.actions.tolist() == log.observations[:, pixels].argmax(1).tolist()


def test_an_onnx_model_of_another_shape_is_refused_although_the_size_agrees(tmp_path):
    with pytest.raises(outgrow.InputError, match="takes observations of 9×8×3, but the environment has images of 8×9"):
        advice(onnx_file(tmp_path, "float[N, 9, 8, 3]"), SMALL)


def space(*shape, high=255):
    return {"observation_space": {"dtype": "uint8", "_shape": shape, "low": "[[[0 ... 0]]]", "high": f"[[[{high}]]]"}}


@pytest.mark.parametrize(
    ("saved", "options", "pixels", "scale"),
    [
        (space(3, 8, 9), {}, [0, 3, 6], 255),
        (space(3, 8, 9), {"normalize_images": False}, [0, 3, 6], 1),
        (space(8, 9, 3, high=1), {}, [0, 1, 2], 1),
        (space(216), {}, [0, 1, 2], 1),
    ],
)
def test_an_mlp_gets_pixels_ordered_and_scaled_as_in_training(write_zip, saved, options, pixels, scale):  # noqa: F811
    weights = {"q_net.q_net.0.weight": np.eye(3, 216), "q_net.q_net.0.bias": np.zeros(3)}
    _, values, rows = advice(write_zip("dqn", weights, saved=saved, **options), SMALL)
    np.testing.assert_allclose(values, rows[:, pixels] / scale, rtol=1e-6)


def nature_weights(owner, head):
    random, weights = np.random.default_rng(0), {}
    shapes = {"cnn.0": (32, 3, 8, 8), "cnn.2": (64, 32, 4, 4), "cnn.4": (64, 64, 3, 3), "linear.0": (16, 64 * 2 * 3)}
    for name, shape in {**{f"{owner}features_extractor.{k}": v for k, v in shapes.items()}, head: (3, 16)}.items():
        weights[f"{name}.weight"] = random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        weights[f"{name}.bias"] = random.normal(size=shape[0]) / 10
    return weights


def as_pytorch_would(weights, images):
    arrays, x = list(weights.values()), images / 255
    for kernel, bias, stride in zip(arrays[0:6:2], arrays[1:6:2], (4, 2, 1), strict=True):
        windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape[2:], axis=(2, 3))[:, :, ::stride, ::stride]
        x = np.maximum(np.einsum("nchwij,fcij->nfhw", windows, kernel) + bias[:, None, None], 0)
    return np.maximum(x.reshape(len(x), -1) @ arrays[6].T + arrays[7], 0) @ arrays[8].T + arrays[9]


@pytest.mark.parametrize(("shape", "order"), [((3, 45, 52), (0, 1, 2, 3)), ((45, 52, 3), (0, 3, 1, 2))])
def test_a_cnn_policy_gives_its_own_values(write_zip, shape, order):  # noqa: F811
    weights, env = nature_weights("q_net.", "q_net.q_net.0"), functools.partial(Noise, shape)
    _, values, rows = advice(write_zip("dqn", weights, saved=space(3, 45, 52)), env)
    expected = as_pytorch_would(weights, rows.reshape(-1, *shape).transpose(order))
    np.testing.assert_allclose(values, expected, atol=1e-5)
    actor = write_zip("common", nature_weights("pi_", "action_net"), saved=space(3, 45, 52))
    assert advice(actor, env)[0].tolist() == expected.argmax(1).tolist()
    with pytest.raises(outgrow.InputError, match="not a plain MlpPolicy or CnnPolicy"):
        advice(write_zip("dqn", weights, saved=space(3, 45, 52), features_extractor_class="<class 'Own'>"), env)


def test_a_jitted_teacher_gets_the_environments_own_array():
    def brightest(image):
        assert (image.shape, image.dtype) == ((8, 9, 3), np.uint8)
        return image[0, 1].argmax()

    log = outgrow.collect(jax.jit(brightest), env=SMALL, steps=20)
    assert log.actions.tolist() == log.observations[:, 3:6].argmax(1).tolist()


def test_an_error_does_not_print_the_image():
    with pytest.raises(outgrow.OutgrowError, match=r"^On an image, the teacher <lambda> gave the action 7"):
        outgrow.collect(lambda image: 7, env=SMALL, steps=1)
