"""A policy file is either refused with a message or gives a policy that works."""

import json
import struct
import subprocess
import sys

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file
from untrained import SPECS, raw_rows, untrained_policy

import outgrow
from outgrow.core.spec import Feature, Spec
from outgrow.core.storage import load_tree, save_tree
from outgrow.environments.spaces import spec_of

POLICIES = [
    untrained_policy(SPECS["masks"], hidden=(3,), lstm=2),
    untrained_policy(SPECS["continuous"], hidden=(3, 2), samples=True),
    untrained_policy(spec_of(spaces.Box(0, 1, (2, 2)), spaces.Discrete(2), masked=False), hidden=(2,), dueling=True),
]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
policies = st.sampled_from(POLICIES)
SCALARS = st.sampled_from([None, True, 0, -1, 1, 2, 2.0, 10**12, 10**400, np.nan, np.inf, "", "a"])
ARRAYS = st.builds(
    np.full,
    st.sampled_from([(), (0,), (3,), (4,), (3, 2)]),
    st.sampled_from([0, 1, -1]),
    st.sampled_from([np.float32, np.float64, np.int32, bool]),
)
JUNK = st.recursive(SCALARS | ARRAYS, lambda inner: st.lists(inner, max_size=3) | st.fixed_dictionaries({"a": inner}))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("policies") / "policy.safetensors"


def loaded_or_none(file):
    try:
        return outgrow.load(file)
    except outgrow.InputError as error:
        message = str(error)
    assert str(file) in message
    assert len(message) < len(str(file)) + 300
    return None


def content(policy):
    return json.dumps(policy.to_tree(), default=np.ndarray.tolist)


@seeded
@given(policies, st.floats(0, 1, exclude_max=True))
def test_a_file_cut_off_anywhere_is_refused(file, policy, share):
    policy.save(file)
    whole = file.read_bytes()
    file.write_bytes(whole[: int(share * len(whole))])
    assert loaded_or_none(file) is None


@seeded
@given(policies, st.randoms(use_true_random=True))
def test_a_flipped_bit_never_gives_another_policy(file, policy, random):
    policy.save(file)
    damaged = bytearray(file.read_bytes())
    damaged[random.randrange(len(damaged))] ^= 1 << random.randrange(8)
    file.write_bytes(damaged)
    assert (found := loaded_or_none(file)) is None or content(found) == content(policy)


def places_in(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield node, key
        yield from places_in(child)


@settings(seeded, max_examples=600)
@given(policies, st.randoms(use_true_random=True), st.just("remove") | JUNK)
def test_a_file_with_any_entry_changed_is_refused_or_still_acts(file, policy, random, junk):
    policy.save(file)
    tree = load_tree(file, kind="policy", version=1)
    node, key = random.choice(list(places_in(tree)))
    if isinstance(junk, str) and junk == "remove":
        del node[key]
    else:
        node[key] = junk
    save_tree(file, tree, kind="policy", version=1)
    if (found := loaded_or_none(file)) is not None:
        rows = raw_rows(found.spec, 2, np.random.default_rng(0))
        first = found.predict(rows[0])
        found.reset()
        batch = found.predict(rows)
        if found.spec.continuous:
            assert np.isfinite([first, *batch]).all()
        else:
            assert first in found.spec.actions
            assert set(batch) <= set(found.spec.action_names)


def test_a_file_without_a_checksum_is_still_checked_for_weights_that_are_not_finite(file):
    policy = untrained_policy(SPECS["numbers"])
    policy.weights.parameters["bias1"][0] = np.nan
    policy.save(file)
    file.write_bytes(file.read_bytes().replace(b"checksum", b"whatever"))
    with pytest.raises(outgrow.InputError, match="its weights cannot be right"):
        outgrow.load(file)


def test_a_policy_with_very_many_labels_loads(file):
    labels = tuple(f'"{number}"' for number in range(300_000))
    untrained_policy(Spec((Feature("x", labels),), (0, 1)), hidden=(1,)).save(file)
    assert outgrow.load(file).spec.features[0].categories == labels


def write_hollow(file, tree, size):
    """A well-formed file with one array of `size` zero bytes, which takes no room on the disk."""
    metadata = {"outgrow": json.dumps({"kind": "policy", "version": 1, "tree": tree})}
    header = json.dumps({"__metadata__": metadata, "x": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}})
    with file.open("wb") as opened:
        opened.write(struct.pack("<Q", len(header)) + header.encode())
        opened.truncate(8 + len(header) + size)


def write_header(file, tree):
    save_file({}, file, metadata={"outgrow": f'{{"kind": "policy", "version": 1, "tree": {tree}}}'})


def write_many_axes(file):
    header = b'{"x": {"dtype": "U8", "data_offsets": [0, 0], "shape": [' + b"0," * 24_000_000 + b"0]}}"
    file.write_bytes(struct.pack("<Q", len(header)) + header)


def write_vast_network(file):
    tree = POLICIES[0].to_tree()
    save_tree(file, tree | {"network": tree["network"] | {"hidden": [10**9] * 1000}}, kind="policy", version=1)


OVERSIZED = {
    "over the limit": (lambda file: write_hollow(file, {}, 50 * 10**9), "too large for a policy"),
    "over the memory": (lambda file: write_hollow(file, {"$array": "x"}, 1500 * 10**6), "too large for the memory"),
    "over half the memory": (lambda file: write_hollow(file, {"$array": "x"}, 600 * 10**6), "too large for the memory"),
    "one array many times": (lambda file: write_hollow(file, [{"$array": "x"}] * 10_000, 10**7), "damaged"),
    "a vast header": (lambda file: file.write_bytes(struct.pack("<Q", 2**60) + b"{}"), "damaged"),
    "millions of lists": (lambda file: write_header(file, f"[{'[],' * 16_000_000}0]"), "too large for the memory"),
    "millions of axes": (write_many_axes, "too many entries"),
    "deep nesting": (lambda file: write_header(file, "[" * 10**6 + "]" * 10**6), "damaged"),
    "a vast network": (write_vast_network, "damaged"),
}
CAPPED = """
import resource, sys, time
from outgrow import InputError, load
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 10**9,) * 2)
try:
    load(sys.argv[1])
except InputError as error:
    print(f"{time.process_time()}|{error}")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(("write", "expected"), OVERSIZED.values(), ids=OVERSIZED)
def test_an_oversized_file_fails_quickly_and_clearly_in_a_gigabyte(file, write, expected):
    write(file)
    done = subprocess.run([sys.executable, "-c", CAPPED, file], capture_output=True, text=True, timeout=60)
    file.unlink()
    assert (done.returncode, done.stderr) == (0, "")
    seconds, message = done.stdout.split("|")
    assert expected in message
    assert float(seconds) < 10
