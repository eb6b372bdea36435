import collections
import io
import json
import pickle
import sys
import types
import zipfile
from pathlib import Path

import numpy as np
import pytest
from toys import Aim, Fork

import outgrow
from outgrow.environments.opening import open_env
from outgrow.teachers.opening import open_teacher


def advice(source, env):
    env = open_env(env)
    teacher, lanes = open_teacher(source, env), env.reset(np.arange(3), repeat=True)
    action, _, notes = teacher.act(None, np.zeros((3, 0)), lanes, np.zeros((3, 0), np.uint32))
    return action, notes.get("values"), lanes.observation


@pytest.fixture
def write_zip(tmp_path, monkeypatch):
    """Writes what Stable-Baselines3 would, with stand-ins for the two names of PyTorch's that its files use."""
    torch, helpers = types.ModuleType("torch"), types.ModuleType("torch._utils")
    torch.FloatStorage = type("FloatStorage", (), {"__module__": "torch"})
    helpers._rebuild_tensor_v2 = type("_rebuild_tensor_v2", (), {"__module__": "torch._utils"})

    def write(family, weights, continuous=False, saved=None, **options):
        storages = {}

        class Writer(pickle.Pickler):
            def reducer_override(self, thing):
                if not isinstance(thing, np.ndarray):
                    return NotImplemented
                tensor = np.ascontiguousarray(thing, np.float32)
                strides = tuple(stride // 4 for stride in tensor.strides)
                return helpers._rebuild_tensor_v2, (bytearray(tensor), 0, tensor.shape, strides, False, {})

            def persistent_id(self, thing):
                if not isinstance(thing, bytearray):
                    return None
                storages[key := str(len(storages))] = bytes(thing)
                return "storage", torch.FloatStorage, key, "cpu", len(thing) // 4

        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "torch", torch)
            patch.setitem(sys.modules, "torch._utils", helpers)
            Writer(index := io.BytesIO(), 2).dump(collections.OrderedDict(weights))
        with zipfile.ZipFile(inner := io.BytesIO(), "w") as archive:
            archive.writestr("archive/data.pkl", index.getvalue())
            for key, content in storages.items():
                archive.writestr(f"archive/data/{key}", content)
        data = {
            "policy_class": {"__module__": f"stable_baselines3.{family}.policies"},
            "policy_kwargs": options,
            "action_space": {":type:": "Box" if continuous else "Discrete"},
        }
        with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
            archive.writestr("data", json.dumps(data | (saved or {})))
            archive.writestr("policy.pth", inner.getvalue())
        return tmp_path / "model.zip"

    return write


def layers(first, last, inputs=4, outputs=3):
    """In `Fork`'s first state, the hidden layer gets (−1, 2), and the outputs are 0, 1, 2 times their sum."""
    return {
        f"{first}.weight": np.array([[-1.0], [2.0]]) * np.eye(1, inputs),
        f"{first}.bias": np.zeros(2),
        f"{last}.weight": np.arange(3.0)[-outputs:, None] * np.ones(2),
        f"{last}.bias": np.zeros(outputs),
    }


DQN = layers("q_net.q_net.0", "q_net.q_net.2")


def test_a_dqn_gives_values_and_a_ppo_only_actions(write_zip):
    action, values, _ = advice(write_zip("dqn", DQN), Fork)
    assert (action[0], values[0].tolist()) == (2, [0, 2, 4])
    tanh = "<class 'torch.nn.modules.activation.Tanh'>"
    assert advice(write_zip("dqn", DQN, activation_fn=tanh), Fork)[1][0, 1] == pytest.approx(np.tanh(2) - np.tanh(1))
    action, values, _ = advice(write_zip("common", layers("mlp_extractor.policy_net.0", "action_net")), Fork)
    assert (action[0], values) == (2, None)


def test_a_squashed_action_is_stretched_to_the_bounds(write_zip):
    action, _, x = advice(write_zip("sac", layers("actor.latent_pi.0", "actor.mu", 1, 1), continuous=True), Aim)
    np.testing.assert_allclose(action, 5 + 5 * np.tanh(2 * (np.maximum(-x, 0) + np.maximum(2 * x, 0))), rtol=1e-5)


def test_a_zip_that_asks_to_run_code_is_refused_and_runs_nothing(write_zip, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(outgrow.InputError, match="only weights are read"):
        advice(write_zip("dqn", DQN | {"trap": Trap()}), Fork)
    assert not (tmp_path / "ran").exists()


def test_what_cannot_be_reproduced_is_refused(write_zip, tmp_path):
    with pytest.raises(outgrow.InputError, match="activation Mish"):
        advice(write_zip("dqn", DQN, activation_fn="Mish"), Fork)
    with pytest.raises(outgrow.InputError, match="not a plain MlpPolicy"):
        advice(write_zip("dqn", DQN | {"q_net.features_extractor.cnn.0.weight": np.zeros(1)}), Fork)
    with pytest.raises(outgrow.InputError, match="4 inputs and 3 discrete actions"):
        advice(file := write_zip("dqn", DQN), "CartPole-v1")
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(outgrow.InputError, match="cut off"):
        advice(file, Fork)
    (tmp_path / "vecnormalize.pkl").touch()
    with pytest.raises(outgrow.InputError, match="normalised"):
        advice(write_zip("dqn", DQN), Fork)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({"_last_original_obs": {":type:": "ndarray"}}, "VecNormalize"),
        ({"observation_space": {"dtype": "uint8", "_shape": [1, 1, 1]}}, "takes images"),
        ({"action_space": {":type:": "Box", "low": "[0.]", "high": "[1.e+02]"}}, r"high action bounds \[100.0\]"),
    ],
)
def test_a_zip_trained_on_other_inputs_or_bounds_is_refused(write_zip, saved, message):
    weights = layers("mlp_extractor.policy_net.0", "action_net", 1, 1)
    with pytest.raises(outgrow.InputError, match=message):
        advice(write_zip("common", weights, continuous=True, saved=saved), Aim)


@pytest.mark.parametrize(("name", "published", "episodes"), [("CartPole-v1", 500, 5), ("Acrobot-v1", -76.6, 20)])
def test_real_agents_earn_their_published_returns(shared, name, published, episodes):
    verdict = outgrow.evaluate(shared / f"data/teachers/dqn-{name}.zip", env=name, episodes=episodes)
    assert verdict.student_return == pytest.approx(published, abs=8)


@pytest.mark.parametrize("batch", [1, "any"])
@pytest.mark.parametrize("gives", ["scores", "action"])
def test_an_onnx_model_gets_raw_labels_and_its_scores_are_not_values(tmp_path, batch, gives):
    onnx = pytest.importorskip("onnx")
    kind = "float[N, 3]" if gives == "scores" else "int64[N]"
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 18]>
        teacher (float[{batch}, 1] state) => ({kind} {gives})
        <float[1, 3] slope = {{0, 1, 2}}, float[3] offset = {{0, -10.5, -22}}> {{
            scores = Gemm(state, slope, offset)
            action = ArgMax<axis = 1, keepdims = 0>(scores)
        }}""")
    onnx.save(model, file := tmp_path / "teacher.onnx")
    assert outgrow.collect(file, env=Fork, steps=3).actions.tolist() == [0, 1, 2]
    assert advice(file, Fork)[1] is None
