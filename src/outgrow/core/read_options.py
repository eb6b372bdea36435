"""What a user can say about a log that its table does not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a log. The usual layouts need none of these."""

    categorical: Sequence[str] = ()
    """Columns whose numbers are really labels. Text columns are labels by themselves."""

    features: Sequence[str] | None = None
    """The feature columns, in order. By default, every column that has no other role and is not bookkeeping."""

    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, for a file whose numbers could be read either way, such as 1,234."""

    reward_on_next_row: bool = False
    """Each reward was logged one row late, beside the state that its action led to."""

    probability: str | None = None
    """The column with the teacher's chance of the action that it took, or with a list of every action's chance."""

    log_probability: str | None = None
    """The same, as natural logarithms."""

    def __post_init__(self) -> None:
        for field in ("categorical", "features"):
            if (names := getattr(self, field)) is not None:
                # A lone name must not be taken letter by letter.
                object.__setattr__(self, field, (names,) if isinstance(names, str) else tuple(map(str, names)))
