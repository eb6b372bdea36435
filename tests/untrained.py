"""Policies with random weights, which use every part of a network and need no training."""

import numpy as np

from outgrow.maths.distributions import distribution_of
from outgrow.networks.network import Network
from outgrow.networks.scaler import Scaler
from outgrow.policy.actors import NetworkActor, Weights
from outgrow.policy.legality import legality_network
from outgrow.policy.policy import Policy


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
