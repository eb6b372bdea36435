"""Parsing as sequential decisions: `outgrow parser train`, `run` and `score`."""

from typing import TYPE_CHECKING

from outgrow.core.lazy import lazily

if TYPE_CHECKING:
    from outgrow.parser.ink.rule import geometric_rule as geometric_rule
    from outgrow.parser.inputs import read as read
    from outgrow.parser.model import Parser as Parser
    from outgrow.parser.model import load as load
    from outgrow.parser.running import run as run
    from outgrow.parser.scoring import score as score
    from outgrow.parser.training import train as train
    from outgrow.parser.trees import Tree as Tree

_HOMES = {"geometric_rule": "ink.rule", "read": "inputs", "Parser": "model", "load": "model", "Tree": "trees"}
__all__, __getattr__, __dir__ = lazily(__name__, _HOMES | {"run": "running", "score": "scoring", "train": "training"})
