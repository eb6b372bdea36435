"""What each column is for, judged by its name."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from outgrow.core.errors import InputError
from outgrow.core.read_options import ReadOptions
from outgrow.core.spec import abridge

_NUMBERED = ("id", "number", "num", "no", "index", "idx")
ROLE_NAMES = {
    "episode": (
        *("episode", *(f"episode_{word}" for word in _NUMBERED), "episodes", "eps_id", "ep", "ep_id"),
        *("trajectory", "trajectory_id", "traj_id"),
    ),
    "step": (
        "step",
        "timestep",
        "time_step",
        "episode_step",
        "transition_number",
        *(f"step_{word}" for word in _NUMBERED),
    ),
    "action": ("action", "actions", "act", "action_id"),
    "reward": ("reward", "rewards", "rew"),
    "terminated": ("terminated", "terminal", "terminals", "terminations", "is_terminal", "is_terminated"),
    "truncated": (
        "truncated",
        "truncation",
        "truncations",
        "timeout",
        "timeouts",
        "is_truncated",
        "time_limit_truncated",
    ),
    "done": ("done", "dones", "is_done", "is_last"),
    "legal": ("legal", "legal_actions", "allowed_actions", "valid_actions"),
    "version": ("outgrow_format",),
}
"""Where a table has two names for one role, the earlier one has it."""

_CHANCE_NAMES = {
    **dict.fromkeys(("actionprobability", "actionprob", "propensity"), False),
    **dict.fromkeys(("actionlogp", "actionlogprob", "actionlogprobs", "actionlogprobability"), True),
    **dict.fromkeys(("logp", "logprob", "logprobs", "logprobability"), True),
    **dict.fromkeys(("actionprobabilities", "actionprobs", "allactionprobabilities", "allactionprobs"), False),
    **dict.fromkeys(("probabilities", "probs"), False),
}
"""Best first, with whether they hold logarithms. A bare "prob" is Gymnasium's name for a transition's chance."""

_CLOCK = re.compile(r"t|time|(.*_)?time_?stamp(_.*)?|date|date_?time|wall_time")
_BOOKKEEPING = re.compile(
    r"""
    | unnamed_\d+ | index | idx | id | row(_(id|number|num|index))? | level_\d+ | index_level_\d+
    | (global|env|total)_(time)?steps? | frame(_(id|number|index))? | seed
    | (env|run|worker|agent|unroll)_(id|index|name)
    | (episode|trajectory|action|reward|info)s?_.* | infos? | (comment|note|remark)s? | is_first | discount | epsilon
    | (all_)?action_?prob.* | (log_?)?prob(s|ability|abilities)?(_\d+)? | log_?p | logits?(_\d+)? | propensity
    | (.*_)?returns?(_to_go)? | rtg | (total|cum|cumulative|sum|discounted|future|next)_rewards? | next_actions?
    | values? | value_(target|estimate|pred)s? | vf_preds | (td_|q_)targets? | q_?values?(_\d+)? | advantages?
    | (next|new)_(state|obs|observation)s?(_?\d+|_.*)? | (state|obs|observation)s?_next(_.*)?
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Layout:
    """Positions of columns in a table."""

    roles: dict[str, int]
    """Every role but the action."""
    actions: list[int]
    """The action column, or the entries of a continuous action."""
    features: list[int]
    next_features: list[int]
    """One for each feature, or none at all."""
    categorical: set[int]
    clocks: list[int]
    left_out: list[int]
    chances: int | None
    """The column of action probabilities."""
    logarithms: bool
    """Whether it holds their logarithms."""


def key_of(name: str) -> str:
    """A name without its style: "Episode ID", "episodeId" and "episode_id" are one key."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).casefold()).strip("_")


def role_of(name: str) -> str | None:
    return _ROLES.get(key_of(name).replace("_", ""))


_ROLES = {alias.replace("_", ""): role for role, aliases in ROLE_NAMES.items() for alias in aliases}


def entry_number(name: str) -> int | None:
    """The 2 of "action_2", a name for one entry of a continuous action."""
    match = re.fullmatch(r"actions?_?(\d{1,9})", key_of(name))
    return int(match[1]) if match else None


def _absent_roles(names: Sequence[str]) -> list[str]:
    roles = {role_of(name) if entry_number(name) is None else "action" for name in names}
    return [role for role in ("action", "reward") if role not in roles]


def is_header(names: Sequence[str]) -> bool:
    return not _absent_roles(names) or "version" in map(role_of, names)


def missing_roles(names: Sequence[str]) -> InputError:
    if not any(names):
        return InputError("The log is empty.")
    missing = _absent_roles(names)
    return InputError(
        f"The log has no {' and no '.join(missing)} column. Its columns are: {abridge([name[:60] for name in names])}. "
        "The plain layout is episode, the features, action, reward, terminated, truncated."
    )


def find_roles(names: Sequence[str]) -> dict[str, int]:
    candidates = defaultdict(list)
    for index, name in enumerate(names):
        if role := role_of(name):
            candidates[role].append(index)
    roles = {}
    for role, indices in candidates.items():
        aliases = [alias.replace("_", "") for alias in ROLE_NAMES[role]]
        ranks = [aliases.index(key_of(names[index]).replace("_", "")) for index in indices]
        if ranks.count(min(ranks)) > 1:
            raise InputError(
                f"The log has more than one {role} column: {abridge([names[index] for index in indices])}."
            )
        roles[role] = indices[ranks.index(min(ranks))]
    return roles


def find_layout(names: Sequence[str], options: ReadOptions, *, plain: bool) -> Layout:
    """`plain` says that the table is Outgrow's own, where even a column called "step" is just a feature."""
    roles = find_roles(names)
    if _absent_roles(names):
        raise missing_roles(names)
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"The log has more than one column called {abridge(repeated)}.")
    actions = [roles.pop("action")] if "action" in roles else _find_entries(names)
    if plain:
        roles = {role: index for role, index in roles.items() if names[index] == role and role not in ("step", "done")}
    keys = [key_of(name) for name in names]
    successors = _successors(keys)
    named = options.probability or options.log_probability
    flag = "--probability" if options.probability else "--log-probability"
    chances = None if named is None else _positions([named], names, flag)[0]
    if (features := options.features) is None:
        taken = {*successors.values(), *actions, chances}
        chosen = _in_numeric_order(
            [index for index, name in enumerate(names) if index not in taken and _is_feature(name)], keys
        )
    else:
        chosen = list(dict.fromkeys(_positions(features, names, "--features")))
    for role, index in [*roles.items(), *(("action", index) for index in actions)]:
        if role != "step" and index in chosen:
            raise InputError(f'"{names[index]}" is the log\'s {role} column, so it cannot be a feature.')
    if not chosen:
        raise InputError(f"The log has no feature column among {abridge(names)}. Name the features with --features.")
    used = {*chosen, *actions, *roles.values(), chances}
    complete = not plain and all(index in successors and successors[index] not in used for index in chosen)
    next_features = [successors[index] for index in chosen] if complete else []
    used.update(next_features)
    left_out = [index for index in range(len(names)) if index not in used]
    clocks = [] if "step" in roles or plain else [index for index in left_out if _CLOCK.fullmatch(keys[index])]
    labelled = set(_positions(options.categorical, names, "--categorical"))
    labelled.update(successors[index] for index in chosen if complete and index in labelled)
    logarithms = options.log_probability is not None
    if chances is None:
        spare = {keys[index].replace("_", ""): index for index in left_out}
        chances, logarithms = next(((spare[k], log) for k, log in _CHANCE_NAMES.items() if k in spare), (None, False))
    return Layout(roles, actions, chosen, next_features, labelled, clocks, left_out, chances, logarithms)


def _find_entries(names: Sequence[str]) -> list[int]:
    entries: dict[int, int] = {}
    for index, name in enumerate(names):
        if (number := entry_number(name)) is not None and entries.setdefault(number, index) != index:
            raise InputError(f'The columns "{names[entries[number]]}" and "{name}" name the same entry of the action.')
    return [entries[number] for number in sorted(entries)]


def _is_feature(name: str) -> bool:
    key = key_of(name)
    if not key:
        return bool(name) and name != "#"
    return not (role_of(name) or _CLOCK.fullmatch(key) or _BOOKKEEPING.fullmatch(key))


def _successors(keys: Sequence[str]) -> dict[int, int]:
    """For each column that has one, the column with its value at the next step."""
    positions = {key: index for index, key in enumerate(keys)}
    return {
        index: positions[name]
        for index, key in enumerate(keys)
        for name in (f"new_{key}", re.sub(r"_(\d+)$", r"_next_\1", key), f"{key}_next", f"next_{key}")
        if name != key and name in positions
    }


def _in_numeric_order(columns: Sequence[int], keys: Sequence[str]) -> list[int]:
    """Sort each numbered family within the places that its members hold."""
    families = defaultdict(list)
    for index in columns:
        families[re.sub(r"\d+", "0", keys[index])].append(index)
    moves: dict[int, int] = {}
    for members in families.values():
        ordered = sorted(members, key=lambda index: [run.zfill(20) for run in re.findall(r"\d+", keys[index])])
        moves.update(zip(members, ordered, strict=True))
    return [moves[index] for index in columns]


def _positions(wanted: Sequence[str], names: Sequence[str], option: str) -> list[int]:
    positions = {name.casefold(): index for index, name in enumerate(names)}
    positions |= {name: index for index, name in enumerate(names)}
    found = [positions.get(name, positions.get(name.strip().casefold(), -1)) for name in wanted]
    if -1 in found:
        raise InputError(f'{option} names "{wanted[found.index(-1)]}", but the columns are: {abridge(names)}.')
    return found
