"""What copied columns mean for a plan's structure steps."""

from collections.abc import Sequence
from dataclasses import replace

from bnspec.compiler.plan import Plan, Step
from bnspec.core.diagnostics import Diagnostic, Span, warning
from bnspec.core.graph import Edge, Graph
from bnspec.core.model import Copy
from bnspec.data.coded import Data
from bnspec.inference.copied_columns import described
from bnspec.structure.copied_columns import copied_columns, favouring_originals, unplaced


class CopiedColumns:
    def __init__(self, plan: Plan, data: Data | None) -> None:
        self._plan = plan
        self.groups = tuple(map(tuple, copied_columns(data))) if data else ()

    def as_searched(self, step: Step) -> Step:
        """The step with a rule for the choice between copies. The published methods and scores make their own."""
        if step.kind != "learn" or step.options.score != "auto":
            return step
        return replace(step, rules=favouring_originals(step.rules, step.beliefs, self.groups, self._plan.target))

    def marks(self, graph: Graph, open_edges: frozenset[Edge]) -> tuple[Copy, ...]:
        """The choices that the last step's graph leaves in doubt."""
        steps, opinions = self._plan.steps, self._plan.opinions
        beliefs = [belief for step in steps for belief in step.beliefs]
        for name in {name for step in steps for name in step.inputs} & opinions.keys():
            beliefs += opinions[name].beliefs
        return unplaced(graph, open_edges, steps[-1].rules, beliefs, self.groups)

    def warnings(self, marks: Sequence[Copy]) -> tuple[Diagnostic, ...]:
        texts = (described(self._plan.variables, copy) for copy in marks)
        return tuple(warning("copied-columns", what, Span(self._plan.file), hint=hint) for what, hint in texts)
