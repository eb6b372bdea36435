"""A trained parser. It runs in NumPy alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from outgrow.core.errors import InputError
from outgrow.core.storage import PathLike, save_tree
from outgrow.maths.choice import best_action
from outgrow.networks.embeddings import Embeddings, summed
from outgrow.networks.scaler import Scaler
from outgrow.parser.features import Reader, Tokens, scene_of
from outgrow.parser.inputs import NOTATIONS, Notation, notation_of
from outgrow.parser.lifting import lower
from outgrow.parser.transitions import Configuration, Moves
from outgrow.parser.trees import Item, Tree
from outgrow.policy.policy import Policy, load_with

FORMAT_VERSION = 1
PARSER_FILE = "parser.safetensors"
"""Its name inside a run folder."""
MOST_PLACES = 40_000
"""A batch's items times its longest item's tokens."""


@dataclass(frozen=True, eq=False, repr=False)
class Parser:
    notation: Notation
    reader: Reader
    moves: Moves
    policy: Policy

    def parse(self, items: Sequence[Item]) -> list[Tree]:
        """A tree for each of the sentences or formulas that `read` gave."""
        if items and (given := notation_of(items)) is not self.notation:
            raise InputError(f"This parser was trained on {self.notation.items}, and the input holds {given.items}.")
        trees = [Tree((), ())] * len(items)
        for batch in _batches(list(map(len, items))):
            for index, tree in zip(batch, self._parse_together([items[index] for index in batch]), strict=True):
                trees[index] = tree
        return trees

    def save(self, path: PathLike) -> None:
        parts = {name: getattr(self, name).to_tree() for name in ("reader", "moves", "policy")}
        save_tree(path, {"notation": self.notation.name, **parts}, kind="parser", version=FORMAT_VERSION)

    def _parse_together(self, items: list[Item]) -> list[Tree]:
        """For items that come longest first, and so finish last to first."""
        tokens, lengths = self.reader.tokens(items), np.array(list(map(len, items)), np.int32)
        (scaler, parameters), network = self.policy.weights, self.policy.actor.network
        assert network.embeddings is not None
        # A token's codes never change, so they are summed once, and the token's own row then serves as its one code.
        table, slots = parameters["embedding_slots"], replace(network.embeddings.slots, codes=2)
        table = np.concatenate([summed(table, tokens.codes), table[self.reader.vocabulary :]])
        parameters, network = parameters | {"embedding_slots": table}, replace(network, embeddings=Embeddings(slots))
        tokens = Tokens(np.arange(len(tokens.codes))[:, None], tokens.numbers)
        scaler = Scaler(*(column[-slots.size - len(network.categories) :] for column in scaler))

        state, starts = Configuration.start(lengths, len(items[0])), lengths.cumsum() - lengths
        memory, finished = np.zeros((len(items), network.memory_size), np.float32), []
        while lanes := len(memory):
            rows = self.reader.sight.observe(scene_of(state, starts[:lanes], tokens), len(tokens.codes))
            outputs, memory = network.step(parameters, scaler(rows), memory)
            state = self.moves.apply(state, best_action(outputs, self.moves.legal(state)))
            going_on = lanes - int(state.is_final.sum())
            finished += [self._tree(state, lane) for lane in reversed(range(going_on, lanes))]
            state, memory = Configuration(*(column[:going_on] for column in state)), memory[:going_on]
        return finished[::-1]

    def _tree(self, state: Configuration, lane: int) -> Tree:
        heads, actions = (table[lane, 1 : state.length[lane] + 1].tolist() for table in (state.heads, state.actions))
        return lower(heads, [self.moves.arcs[action] for action in actions])

    def __repr__(self) -> str:
        return f"Parser(of {self.notation.items}; {len(self.moves.arcs)} actions)"


def load(path: PathLike) -> Parser:
    """Open a parser's file, or the parser of a run folder."""
    if Path(path).is_dir() and not Path(path, PARSER_FILE).exists():
        raise InputError(f"{path} holds no finished parser. `outgrow parser train` makes one, or resumes its run.")
    file = Path(path, PARSER_FILE) if Path(path).is_dir() else path
    return load_with(_from_tree, file, kind="parser", version=FORMAT_VERSION)


def _from_tree(saved: dict) -> Parser:
    notation, policy = NOTATIONS[saved["notation"]], Policy.checked(saved["policy"])
    reader, moves, slots = (
        notation.reader.from_tree(saved["reader"]),
        Moves.from_tree(saved["moves"]),
        policy.spec.slots,
    )
    expected = len(reader.sight.slots), reader.vocabulary + len(moves.arcs)
    if not slots or (slots.count, slots.vocabulary) != expected or moves.names != policy.spec.actions:
        raise ValueError("its parts do not fit each other")
    return Parser(notation, reader, moves, policy)


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """The items that have any tokens, longest first."""
    order = sorted((index for index, length in enumerate(lengths) if length), key=lambda index: -lengths[index])
    done = 0
    while done < len(order):
        yield order[done : (done := done + MOST_PLACES // max(lengths[order[done]], 64))]
