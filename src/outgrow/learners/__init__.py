"""The updates. A learner sees batches and numbers, never a phase or a concrete environment."""
