"""What each structure step did, for run.json and the report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from bnspec.structure.decompose_records import DecomposeRecord
from bnspec.structure.learn_records import BeliefRecord, EdgeSupport, LearnRecord
from bnspec.structure.merge_records import MergeRecord


@dataclass(frozen=True)
class StepRecord:
    step: Literal["learn", "decompose", "merge"]
    name: str
    """What a merge calls the result."""
    seconds: float
    edges: tuple[tuple[str, str], ...]
    """The result, as (parent, child)."""
    beliefs: tuple[BeliefRecord, ...]
    """What became of each belief that the step weighed."""
    bootstrap: tuple[EdgeSupport, ...]
    learn: LearnRecord | None = None
    """The decisions, under the step's own kind."""
    decompose: DecomposeRecord | None = None
    merge: MergeRecord | None = None
