"""The `learn` step."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from bnspec.spec.steps.base import FromDataOptions

if TYPE_CHECKING:
    from bnspec.core.graph import Graph
    from bnspec.structure.task import StepTask


class LearnOptions(FromDataOptions):
    """Learns a graph from the data."""

    result_name: ClassVar[str] = "learned"

    method: Literal["search", "hill_climb"] = "search"
    """A search over node orders, or plain hill climbing over edges."""

    def run(self, task: StepTask) -> tuple[Graph, object]:
        from bnspec.structure.search.step import learn

        assert task.data
        agreed = task.agreed if self.method == "search" and self.score == "auto" else None
        return learn(
            task.data,
            task.rules,
            task.beliefs,
            method=self.method,
            score=self.score,
            effort=self.effort,
            start=agreed,
            searched=agreed is not None,
            seed=task.seed,
            executor=task.executor,
        )
