"""What the report shows beyond run.json."""

from __future__ import annotations

from dataclasses import dataclass

from bnspec.core.graph import Edge
from bnspec.parameters.camap import sample_size_bound
from bnspec.pipeline.excerpts import Excerpt, excerpts
from bnspec.pipeline.influence import Drivers, drivers
from bnspec.pipeline.origins import EdgeOrigin, edge_origins
from bnspec.pipeline.prevalence import Prevalence, prevalence
from bnspec.pipeline.run import Outcome


@dataclass(frozen=True, eq=False)
class Review:
    prevalence: Prevalence
    origins: dict[Edge, EdgeOrigin]
    excerpts: list[Excerpt]
    drivers: list[Drivers]
    most_parents: int
    cases_needed: float
    """The CaMAP paper's bound on the cases that counting alone needs."""


def review(outcome: Outcome) -> Review:
    plan, build, model = outcome.plan, outcome.build, outcome.build.model
    shares, most_parents = prevalence(model, plan.seed), max(map(len, model.graph))
    return Review(
        shares,
        edge_origins(plan, build),
        excerpts(build, shares),
        drivers(plan, model, shares),
        most_parents,
        sample_size_bound(len(model.graph), most_parents),
    )
