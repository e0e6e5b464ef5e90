"""What the data say of each belief."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bnspec.core.graph import Edge, Graph
from bnspec.core.knowledge import Belief, Rules
from bnspec.data.coded import Data
from bnspec.structure.available_cases import gain_shown
from bnspec.structure.imputation import Completed
from bnspec.structure.outcomes import outcome, unlinked
from bnspec.structure.records import BeliefRecord
from bnspec.structure.scores.bayes_factor import log_bayes_factor
from bnspec.structure.scores.scorer import Scorer


def weigh(data: Data, graph: Graph, rules: Rules, beliefs: Sequence[Belief], score: str = "auto") -> list[BeliefRecord]:
    """A record for each belief, in their order."""
    if not beliefs:
        return []
    scorer, records = Scorer(data, score), []
    for belief in beliefs:
        record = outcome(data.variables, graph, rules, belief)
        evidence = None if record.obstacle else _evidence(scorer, graph, belief.edge)
        if evidence is not None and not belief.exists:
            evidence = 0.0 - evidence
        records.append(replace(record, evidence=evidence))
    return records


def _evidence(scorer: Scorer, graph: Graph, edge: Edge) -> float | None:
    """The score with the edge, less the score with the pair as the graph has it otherwise: reversed, or unlinked."""
    (parent, child), rest = edge, unlinked(graph, edge)

    def gain(a: int, b: int) -> float:
        if isinstance(scorer.data, Completed):
            # Drawn cells are no evidence. Only a hidden parent has nothing else.
            imputation = scorer.data.imputation
            hidden = [p for p in rest[b] if imputation.missing[p] == 1]
            return gain_shown(imputation, [b, a, *(p for p in rest[b] if p not in hidden)], hidden, scorer.name)
        scored = scorer.family(b, (*rest[b], a)) - scorer.family(b, rest[b]) + scorer.edge_cost
        # The revision keeps a weak link that the score cannot afford, and then the data are not against it.
        weak = scorer.name == "auto" and -math.inf < scored < 0 and (a, b) == edge and a in graph[b]
        return factor if weak and (factor := log_bayes_factor(scorer.data, a, b, rest[b])) > 0 else scored

    evidence = gain(parent, child) - (gain(child, parent) if child in graph[parent] else 0.0)
    return evidence if math.isfinite(evidence) else None
