"""What a built model is unsure of, as draws: its tables and, where it was learned, its graph."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import BnspecError
from bnspec.core.diagram import Diagram
from bnspec.core.executor import Executor, cores
from bnspec.core.graph import Graph
from bnspec.core.model import Model
from bnspec.data.coded import Data
from bnspec.inference.draws import Draws
from bnspec.inference.missing_links import refuse_gaps
from bnspec.inference.query import Query
from bnspec.pipeline.build import Build
from bnspec.pipeline.graph_draws import Drawing, in_groups, over_graphs, widened
from bnspec.pipeline.links import as_stored, for_effects, for_facts, for_outputs
from bnspec.pipeline.structure import resampled_graphs
from bnspec.pipeline.support import with_empty_rows
from bnspec.pipeline.tables import fit_tables

_RESAMPLES = 9
_MOST_KEPT = 4


class ModelPosterior:
    def __init__(self, plan: Plan, built: Build) -> None:
        self.plan, self.built = plan, built
        self._linked: dict[Graph, Diagram] = {}

    @property
    def doubts_graph(self) -> bool:
        return bool(self.plan.steps) and isinstance(self.built.data, Data) and not self.plan.fit.keeps_tables

    def linked(self, diagram: Diagram, terms: Sequence[Query]) -> Diagram:
        """The build's `diagram`, fitted again if the terms ask for an effect whose link the search left out."""
        plan, built, model = self.plan, self.built, diagram.model
        if not (self.doubts_graph and isinstance(built.data, Data)):
            return as_stored(diagram, terms)
        graph, left = for_effects(plan, model, terms, built.data)
        refuse_gaps(model, left)
        if graph == model.graph:
            return diagram
        if graph not in self._linked:
            fit, _ = fit_tables(plan, graph, built.knowledge, plan.fit, built.data, Executor(cores()))
            self._linked = dict(list(self._linked.items())[1 - _MOST_KEPT :])
            model = with_empty_rows(plan, replace(model, graph=graph, tables=fit.tables), built.knowledge, fit.counts)
            self._linked[graph] = Diagram.of(model, diagram.utilities)
        return self._linked[graph]

    def draws(self, terms: Sequence[Query], count: int, seed: int) -> Iterator[Draws]:
        """In groups that share a graph and fit in memory."""
        model = self.built.model
        if not self.doubts_graph:
            return in_groups((model, self.built.fit.draws), count, seed)
        linked = (for_effects(self.plan, replace(model, graph=own), terms)[0] for own in (model.graph, *self.resampled))
        graphs = [widened(model, own, self.plan.steps[-1].rules, terms) for own in linked]
        return over_graphs(graphs, self._refitted, count, seed)

    @cached_property
    def resampled(self) -> list[Graph]:
        data = self.built.data
        if not (self.doubts_graph and isinstance(data, Data)):
            return []
        graphs = resampled_graphs(self.plan, data, _RESAMPLES, Executor(cores()))
        return [for_outputs(self.plan, for_facts(self.plan, graph), self.built.graphs.alike) for graph in graphs]

    def _refitted(self, graph: Graph) -> Drawing:
        """On all the cases. A graph on which `if linked` constraints conflict gives way to the model's own."""
        built, plan = self.built, self.plan
        if graph != built.model.graph:
            with suppress(BnspecError):
                fit, _ = fit_tables(plan, graph, built.knowledge, plan.fit, built.data, Executor(cores()))
                return Model(plan.name, built.model.variables, graph, fit.tables), fit.draws
        return built.model, built.fit.draws
