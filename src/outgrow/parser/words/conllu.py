"""Reads CoNLL-U, and writes it back with nothing changed but the heads and their relations."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from outgrow.core.errors import InputError
from outgrow.data.formats.text import Expected, read_text
from outgrow.data.limits import MOST_LINE_BYTES
from outgrow.parser.trees import MOST_TOKENS, UNKNOWN, Tree

ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = COLUMNS = range(10)
BLANK = "_"
_TEXT = Expected("text", 500_000_000, MOST_LINE_BYTES, if_large=" Split it.")
_NO_WORD = re.compile(r"\d+[-.]\d+")
"""The id of a multiword token or of an empty node."""


@dataclass(eq=False)
class Sentence:
    lines: list[str] = field(default_factory=list)
    """All of them as they came, comments included."""
    words: list[list[str]] = field(default_factory=list)
    """The columns of each word."""
    places: list[int] = field(default_factory=list)
    """Where each word is among the lines."""
    gold: Tree | None = None

    def __len__(self) -> int:
        return len(self.words)

    def conllu(self, tree: Tree) -> str:
        lines = self.lines.copy()
        for place, word, head, label in zip(self.places, self.words, *tree, strict=True):
            lines[place] = "\t".join([*word[:HEAD], str(head), label, *word[DEPS:]])
        return "\n".join([*lines, "\n"])


def read_sentences(path: Path, *, annotated: bool) -> Iterator[Sentence]:
    """Comments after the last sentence come as one without words."""
    sentence, numbers = Sentence(), list[int]()
    text = read_text(path, _TEXT).replace("\n\ufeff", "\n")  # Joined files keep their byte-order marks.
    for number, line in enumerate([*text.split("\n"), ""], 1):
        if not line.strip():
            if sentence.words:
                sentence.gold = _gold(sentence, path, numbers) if annotated else None
                yield sentence
                sentence, numbers = Sentence(), []
            continue
        if not line.startswith("#"):
            columns = line.rstrip(" ").split("\t")
            while len(columns) > len(COLUMNS) and not columns[-1].strip():  # A spreadsheet pads its rows.
                columns.pop()
            if len(columns) != len(COLUMNS):
                raise _fault(path, number, f"CoNLL-U has 10 columns between tabs, and this has {len(columns)}")
            if columns[ID] == str(len(numbers) + 1):
                sentence.words.append(columns)
                sentence.places.append(len(sentence.lines))
                numbers.append(number)
            elif not _NO_WORD.fullmatch(columns[ID]):
                reason = f"word {len(numbers) + 1} or an empty line should come next, not {columns[ID][:20]!r}"
                raise _fault(path, number, reason)
            if len(numbers) > MOST_TOKENS:
                raise _fault(path, numbers[0], f"the sentence has more than the limit of {MOST_TOKENS:,} words")
        sentence.lines.append(line)
    if sentence.lines:
        yield sentence


def _gold(sentence: Sentence, path: Path, numbers: list[int]) -> Tree:
    heads = {str(head): head for head in range(len(sentence) + 1)}
    tree = Tree(
        *zip(*((heads.get(word[HEAD], UNKNOWN), word[DEPREL] or BLANK) for word in sentence.words), strict=True)
    )
    if flaw := tree.flaw():
        raise _fault(path, numbers[flaw[0] - 1], flaw[1])
    return tree


def _fault(path: Path, line: int, reason: str) -> InputError:
    return InputError(f"{path}, line {line}: {reason}.")
