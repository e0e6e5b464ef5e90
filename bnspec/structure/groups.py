"""Judges the links among variables that describe a large group, such as a hospital, on one case a group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnspec.core.arrays import Bools, Codes, Ints
from bnspec.core.graph import Graph, edges_of, from_edges
from bnspec.core.knowledge import Belief, Rules
from bnspec.data.coded import Data
from bnspec.structure.records import BeliefRecord


@dataclass(frozen=True, eq=False)
class Groups:
    data: Data
    """One case a group. A gap is a state like any other, and the variables that describe members are constant."""
    pairs: Bools
    """[a, b]: whether both describe the group."""

    @staticmethod
    def of(data: Data | None) -> Groups | None:
        """None unless two variables or more describe large groups."""
        if not (data and data.sample and (groups := data.sample.design.groups) is not None):
            return None
        if len(shared := data.sample.design.shared(data.sample.codes, data.sizes)) < 2:
            return None
        places, variables = np.unique(groups, return_inverse=True)[1], list(data.variables)
        codes = np.zeros((len(variables), places.max() + 1), np.int64)
        for v in shared:
            codes[v] = _commonest(data.sample.codes[v], data.sizes[v], places)
            if codes[v].max() == data.sizes[v]:
                variables[v] = replace(variables[v], states=(*variables[v].states, ""))
        is_shared = np.isin(range(len(variables)), shared)
        return Groups(Data.of(variables, codes), np.outer(is_shared, is_shared))

    def settled(self, rules: Rules, beliefs: Sequence[Belief], seed: int) -> tuple[Rules, tuple[Belief, ...]]:
        """Rules and beliefs that hold a search of the cases to what the groups bear out."""
        from bnspec.structure.revision import revised
        from bnspec.structure.search.step import learn

        required = frozenset(edge for edge in rules.required if self.pairs[edge])
        own = replace(rules, allowed=rules.allowed & self.pairs, required=required)
        graph = learn(self.data, own, beliefs, effort="quick", seed=seed)[0]
        found, allowed = edges_of(revised(graph, self.data, own, beliefs, room=[0] * len(graph))), ~self.pairs
        for a, b in found:
            allowed[[a, b], [b, a]] = True
        kept = (replace(each, confidence=1.0) if each.exists and each.edge in found else each for each in beliefs)
        return replace(rules, allowed=rules.allowed & allowed), tuple(kept)

    def reweighed(
        self, records: Sequence[BeliefRecord], graph: Graph, rules: Rules, beliefs: Sequence[Belief], score: str
    ) -> list[BeliefRecord]:
        """The records of the beliefs, with the evidence of the groups for the links among their variables."""
        from bnspec.structure.beliefs import weigh

        among = from_edges(len(graph), [edge for edge in edges_of(graph) if self.pairs[edge]])
        return [
            weigh(self.data, among, rules, [belief], score)[0]
            if self.pairs[belief.edge] and not record.obstacle
            else record
            for record, belief in zip(records, beliefs, strict=True)
        ]


def _commonest(column: Codes, size: int, places: Ints) -> Ints:
    """Each group's commonest state, or a gap if it has none."""
    votes = np.zeros((places.max() + 1, size + 1))
    np.add.at(votes, (places, column), 1)
    votes[:, size] = 0.5
    states: Ints = votes.argmax(axis=1)
    return states
