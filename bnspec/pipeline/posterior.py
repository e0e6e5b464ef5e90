"""What a built model is unsure of, as draws: its tables and, where it was learned, its graph."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import BnspecError
from bnspec.core.executor import Executor, cores
from bnspec.core.graph import Graph
from bnspec.core.model import Model
from bnspec.data.coded import Data
from bnspec.inference.draws import Draws
from bnspec.inference.query import Query
from bnspec.pipeline.build import Build
from bnspec.pipeline.graph_draws import Drawing, in_groups, over_graphs, widened
from bnspec.pipeline.structure import resampled_graphs
from bnspec.pipeline.tables import fit_tables

_RESAMPLES = 9


class ModelPosterior:
    def __init__(self, plan: Plan, built: Build) -> None:
        self.plan, self.built = plan, built

    @property
    def doubts_graph(self) -> bool:
        return bool(self.plan.steps) and isinstance(self.built.data, Data) and not self.plan.fit.keeps_tables

    def draws(self, terms: Sequence[Query], count: int, seed: int) -> Iterator[Draws]:
        """In groups that share a graph and fit in memory."""
        model = self.built.model
        if not self.doubts_graph:
            return in_groups((model, self.built.fit.draws), count, seed)
        graphs = [widened(model, own, self.plan.steps[-1].rules, terms) for own in (model.graph, *self.resampled)]
        return over_graphs(graphs, self._refitted, count, seed)

    @cached_property
    def resampled(self) -> list[Graph]:
        data = self.built.data
        if not (self.doubts_graph and isinstance(data, Data)):
            return []
        return resampled_graphs(self.plan, data, _RESAMPLES, Executor(cores()))

    def _refitted(self, graph: Graph) -> Drawing:
        """On all the cases. A graph on which `if linked` constraints conflict gives way to the model's own."""
        built, plan = self.built, self.plan
        if graph != built.model.graph:
            with suppress(BnspecError):
                fit, _ = fit_tables(plan, graph, built.knowledge, plan.fit, built.data, Executor(cores()))
                return Model(plan.name, built.model.variables, graph, fit.tables), fit.draws
        return built.model, built.fit.draws
