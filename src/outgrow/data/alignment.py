"""Restates a log in an environment's terms, or refuses one that is about another task."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from outgrow.core.bridge import Bridge, check_fit
from outgrow.core.errors import InputError
from outgrow.core.spec import UNSEEN, Spec, abridge
from outgrow.data.log import Log


def align(log: Log, env: Spec) -> Log:
    check_fit(log.spec, env, "The log")
    bridge = Bridge(log.spec, env)
    observations = bridge(log.observations)
    for column in env.categorical:
        if (strangers := observations[:, column] == UNSEEN).any():
            name, labels = log.spec.feature_names[bridge.columns[column]], env.features[column].categories or ()
            raise InputError(
                f"At step {strangers.argmax() + 1:,}, the log's {name!r} has a value that the environment lacks: "
                f"its values run from {labels[0]} to {labels[-1]}."
            )
    missing = np.isnan(log.final_observations)
    finals = np.where(missing.any(axis=1, keepdims=True), np.nan, bridge(np.where(missing, 0, log.final_observations)))
    places = np.array([env.actions.index(action) for action in log.spec.actions], np.int32)
    actions, notes = places[log.actions], log.notes
    if unseen := [env.actions[place] for place in np.flatnonzero(np.bincount(actions, None, len(env.actions)) == 0)]:
        notes += (f"The log never takes these actions of the environment: {abridge(unseen)}.",)
    legal = None
    if log.legal is not None and env.masked:
        legal = np.zeros((log.steps, len(env.actions)), bool)
        legal[:, places] = log.legal
    elif log.legal is not None:
        raise InputError(
            'The log limits the legal actions, but the environment gives no info["action_mask"]. '
            "Add the mask to the environment, or drop the log's column."
        )
    return replace(
        log, spec=env, observations=observations, actions=actions, final_observations=finals, legal=legal, notes=notes
    )
