"""What a fit method is: a way from counts to tables."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import Diagnostic
from bnspec.parameters.dirichlet import TruncatedDirichlet
from bnspec.parameters.problem import FitProblem, Prior


@dataclass(frozen=True, eq=False)
class Estimate:
    table: Floats
    prior: Prior
    warnings: tuple[Diagnostic, ...] = ()
    distribution: TruncatedDirichlet | None = None
    """The posterior, if the method has it already."""


class Estimator(ABC):
    """One method on one problem. It may keep whatever does not depend on the counts, since EM calls it many times."""

    def __init__(self, problem: FitProblem) -> None:
        self.problem = problem

    @abstractmethod
    def estimate(self, counts: Floats) -> Estimate: ...

    def m_step(self, counts: Floats) -> Estimate:
        """What EM iterates. A method whose estimate is noisy or slow gives a smooth stand-in."""
        return self.estimate(counts)

    def review(self, counts: Floats, estimate: Estimate) -> tuple[Diagnostic, ...]:
        """More warnings on an estimate, which take work to find."""
        return ()
