"""Finished stages, kept on disk so that a run that was killed can continue."""

from genorisk.runtime.checkpoints.stages import resuming, stage

__all__ = ["resuming", "stage"]
