"""Fills the gaps in data, so that every structure step can use every case.

This is Friedman's structural EM, with expected counts from many draws of each gap. Cells drawn from a model repeat
whatever it believes, as if they had been seen, so an edge that rests mostly on them is put to the known cells.
"""

from collections.abc import Sequence

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Floats
from bnspec.core.equivalence import shd
from bnspec.core.executor import SERIAL, Executor
from bnspec.core.graph import Graph, from_edges
from bnspec.core.knowledge import Belief, Rules, TableKnowledge
from bnspec.core.model import Model
from bnspec.core.tables import joint_size
from bnspec.data.coded import Data
from bnspec.parameters.em.iteration import estimate
from bnspec.parameters.fit import Fitter
from bnspec.structure.available_cases import borne_out, widened
from bnspec.structure.displaced import with_displaced
from bnspec.structure.imputation import Completed, Imputation
from bnspec.structure.search.consensus import consensus
from bnspec.structure.search.step import learn

_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 12
_FORGOTTEN = 0.1  # what may be left of the first draw
# Shares of a variable's cells. Below the first one round is enough, and above the second it gets a head start.
_FEW_GAPS, _MANY_GAPS = 0.01, 0.15
_MOST_DRAWS, _MOST_QUICK_DRAWS = 32, 4
_FEW_VARIABLES = 12  # among which one search seldom misses the best graph
# Each is a second or two of work: cells drawn in all rounds, cells held, and rows times edges times cells of tables.
_DRAWN_CELLS, _HELD_CELLS, _SEARCH_WORK = 2_500_000, 15_000_000, 25_000_000_000


def completed(
    data: Data,
    rules: Rules,
    beliefs: Sequence[Belief] = (),
    seed: int = 0,
    executor: Executor = SERIAL,
    effort: str = "normal",
) -> Completed:
    """The same cases, with each gap shared out by its posterior under a network that the known cells support."""

    def drawn(graph: Graph, draws: int) -> Imputation:
        fitter = Fitter(data.variables, graph, TableKnowledge(), method="map")
        fit, _ = estimate(data, fitter, seed, executor, intervals=False)
        imputation = Imputation(data, rng, draws)
        imputation.draw(Model("", data.variables, graph, fit.tables))
        return imputation

    rng, graph = seeds.generator(seed, "gaps"), from_edges(len(data.variables), rules.required)
    imputation = drawn(graph, 1)
    missing, rounds = imputation.missing, most_rounds(imputation.missing)
    draws = most_draws(data, rounds, effort)
    if draws > 1:
        # Only a search can tell how dense the graph is, and so what the next ones will cost.
        rough, _ = learn(imputation.data(), rules, beliefs, effort="quick", seed=seed, executor=executor)
        draws = most_draws(data, rounds, effort, rough)
        imputation = drawn(graph, draws)
    often = [v for v in np.argsort(missing, kind="stable").tolist() if _MANY_GAPS < missing[v] < 1]
    for v in often:
        imputation.regress(v)
    # Where most columns are partly drawn, a poor graph would stay for good.
    care = "normal" if 2 * len(often) > len(graph) else "quick"
    # The next draws favour this round's graph, so an optimum found by chance would stay too.
    voting = care == "quick" and draws > _MOST_QUICK_DRAWS and len(graph) > _FEW_VARIABLES
    for turn in range(rounds):
        stream, cases = seeds.derive(seed, "gaps", turn), imputation.data()
        if voting:
            found = consensus(cases, rules, beliefs, 2 * draws, stream, executor)
        else:
            found, _ = learn(cases, rules, beliefs, effort=care, start=graph, seed=stream, executor=executor)
        found = with_displaced(found, cases, rules, beliefs, "auto", stream, executor)
        graph, before = borne_out(imputation, found, rules, beliefs), graph
        if turn + 1 == rounds or (turn and not shd(graph, before)):
            break
        imputation = drawn(widened(imputation, graph), draws)
    imputation = drawn(graph, draws)
    cases = imputation.data()
    agreed = graph if voting else None
    return Completed(cases.variables, cases.codes, cases.weights, imputation, agreed, scale=cases.scale)


def most_rounds(missing: Floats) -> int:
    """How long the graph may take to settle, given the share of each variable's cells that is missing.

    EM converges at the rate of the missing information (Dempster, Laird and Rubin). For a link, that is about the share
    of cases that lack one of its ends: so much of the last round's error is handed on by the drawn cells.
    """
    if missing.max() <= _FEW_GAPS:
        return 1
    rate = 1 - (1 - missing.mean()) ** 2
    return next((n for n in range(_FEWEST_ROUNDS, _MOST_ROUNDS) if rate**n < _FORGOTTEN), _MOST_ROUNDS)


def most_draws(data: Data, rounds: int, effort: str, graph: Graph = ()) -> int:
    """How many draws of a gap, and votes, can be afforded. It is a power of two: such weights count fastest."""
    codes = (data.sample or data).codes
    cells = sum(joint_size(data.variables, [v, *parents]) for v, parents in enumerate(graph))
    most = min(
        _MOST_QUICK_DRAWS if effort == "quick" else _MOST_DRAWS,
        _DRAWN_CELLS // (1 + rounds * int((codes == data.sizes[:, None]).sum())),
        _HELD_CELLS // (1 + codes.size),
        _SEARCH_WORK // (1 + codes.shape[1] * sum(map(len, graph)) * cells),
        2**53 // (1 + data.total),  # Weights stay exact as floats.
    )
    return 1 << max(most.bit_length() - 1, 0)
