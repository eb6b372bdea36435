"""Scripted Atari teachers. They see only what the learner sees: four grey frames of 84×84, the newest last."""

import numpy as np

STAY, PADDLE_UP, PADDLE_DOWN = 0, 2, 3
COURT, BALL, PADDLE = np.s_[14:77], np.s_[12:72], np.s_[73:76]
BACKGROUND = 110
LEAD, DEAD_ZONE = 1.0, 2.0


def always_up(frames: np.ndarray) -> int:
    """Freeway."""
    return 1


def follow_ball(frames: np.ndarray) -> int:
    """Pong: close the gap that paddle and ball will have a step from now."""
    (ball_before, ball), (paddle_before, paddle) = (
        [_height(one, part) for one in frames[-2:]] for part in (BALL, PADDLE)
    )
    if None in (ball_before, ball, paddle_before, paddle):
        return STAY
    gap = ball - paddle + LEAD * (ball - ball_before - paddle + paddle_before)
    return PADDLE_DOWN if gap > DEAD_ZONE else PADDLE_UP if gap < -DEAD_ZONE else STAY


def _height(frame: np.ndarray, columns: slice) -> float | None:
    rows = np.flatnonzero((frame[COURT, columns] > BACKGROUND).any(axis=1))
    return rows.mean() if len(rows) else None
