"""Policies with random weights, which use every part of a network and need no training."""

from dataclasses import replace

import numpy as np

from outgrow.core.spec import Feature, Spec
from outgrow.maths.distributions import distribution_of
from outgrow.networks.network import Network
from outgrow.networks.scaler import Scaler
from outgrow.policy.actors import NetworkActor, Weights
from outgrow.policy.legality import legality_network
from outgrow.policy.policy import Policy

NUMBERS = Spec(tuple(map(Feature, "abc")), (0, 1, 2, 3))
MIXED = replace(NUMBERS, features=(Feature("a", (1002, 999, 1000)), Feature("b"), Feature("c", (0.1, 1001, 1003))))
SPECS = {
    "numbers": NUMBERS,
    "numbers and labels": MIXED,
    "only labels": replace(NUMBERS, features=(Feature("state", tuple(range(995, 1003))),)),
    "masks": replace(MIXED, masked=True),
    "continuous": replace(NUMBERS, actions=("x", "y", "z"), bounds=((-1, 1), (0, np.inf), (-np.inf, np.inf))),
}
NETWORKS = {
    "plain": {},
    "one layer": {"hidden": (8,)},
    "layer norm and dueling": {"layer_norm": True, "dueling": True},
    "lstm": {"lstm": 4},
}


def raw_rows(spec, count, random):
    """Around 1000, so that a missing scaler shows. Whole numbers meet both known and unseen labels."""
    rows = random.normal(1000, 2, (count, len(spec.features)))
    rows[:, spec.categorical] = rows[:, spec.categorical].round()
    return rows.astype(np.float32)


def untrained_policy(spec, *, centre=0.0, spread=1.0, samples=False, hidden=(16, 8), **options):
    random, width = np.random.default_rng(0), len(spec.actions)

    def parameters(network):
        # With large biases, one action would win on nearly every row.
        return {
            name: random.normal(0, 0.05 if name.startswith("bias") else 0.5, shape).astype(np.float32)
            for name, shape in network.shapes.items()
        }

    network = Network.over(spec, hidden, width, constants=width * spec.continuous, **options)
    scaler = Scaler.fit(spec, [random.normal(centre, spread, (100, len(spec.features)))])
    actor = NetworkActor(network, distribution_of(spec), samples)
    legality = parameters(legality_network(spec)) if spec.masked else None
    return Policy(spec, actor, Weights(scaler, parameters(network)), legality)
