"""What a structure step is given."""

from collections.abc import Mapping
from dataclasses import dataclass

from bnspec.core.executor import Executor
from bnspec.core.graph import Graph
from bnspec.core.knowledge import Belief, Opinion, Rules
from bnspec.core.variable import Variable
from bnspec.data.coded import Data


@dataclass(frozen=True, eq=False)
class StepTask:
    variables: tuple[Variable, ...]
    data: Data | None
    """With no gaps. Only a merge can run without."""
    rules: Rules
    beliefs: tuple[Belief, ...]
    """What people believe of the edges, for the step to weigh."""
    opinions: tuple[Opinion, ...]
    """The graphs that a merge takes."""
    given_scores: Mapping[str, Mapping[int, float]]
    """A merge's `node_score`, by input and node, where the spec gives numbers."""
    seed: int
    executor: Executor
    agreed: Graph | None = None
    """What many searches agreed on, under the same rules, while the gaps were filled."""
