import math

import numpy as np
import pytest

from bnspec.core.jit import tiers
from bnspec.data.counts import family_counts
from bnspec.structure.scores.local import KINDS
from bnspec.structure.scores.scorer import Scorer
from tests.structure.enumeration import classes, log_likelihood, sampled, table, tally


@pytest.mark.parametrize("rows", [1, 63, 64, 65, 3000])
@pytest.mark.parametrize("heaviest", [1, 5, 10**6])
@pytest.mark.parametrize("tier", ["compiled", "interpreted"])
def test_every_way_of_counting_gives_the_textbook_bic(monkeypatch, tier, rows, heaviest):
    monkeypatch.setattr(tiers, "FORCED", tier)
    rng = np.random.default_rng(rows)
    sizes = [1, 2, 2, 2, 3, 4, 7, 16, 17, 60]
    codes = [rng.choice(size, rows, p=rng.dirichlet([0.5] * size)) for size in sizes]
    data = table(codes, rng.integers(1, heaviest + 1, rows), sizes)
    scorer = Scorer(data, "bic")
    for _ in range(40):
        child, *parents = rng.permutation(len(sizes))[: rng.integers(1, 8)].tolist()
        free = math.prod(sizes[p] for p in parents) * (sizes[child] - 1)
        expected = log_likelihood(data, child, parents) - free * math.log(data.count) / 2
        assert scorer.family(child, parents) == pytest.approx(expected, rel=1e-9, abs=1e-2)


@pytest.mark.parametrize("sizes", [[2, 3, 1, 4, 2, 3], [2, 17, 3, 2, 7, 1]])
def test_a_score_does_not_depend_on_what_was_counted_before_it(sizes):
    rng = np.random.default_rng(0)
    sizes = [*sizes, 200]  # The last keeps the rows distinct, so that they outnumber the cells.
    data = table([rng.choice(size, 1500, p=rng.dirichlet([1] * size)) for size in sizes], sizes=sizes)
    for _ in range(10):
        a, b, c, d, e, f = rng.permutation(6).tolist()
        # The same base in another order, then sets within the last one.
        families = [(a, [b, c, d]), (c, [a, b, e]), (b, [e, a]), (a, [b, c, f]), (f, [c]), (b, [])]
        expected = [
            log_likelihood(data, child, parents) - math.prod(sizes[p] for p in parents) * (sizes[child] - 1)
            for child, parents in families
        ]
        assert Scorer(data, "aic").families(families) == pytest.approx(expected, abs=1e-2)


def test_variables_of_more_than_255_states():
    rng = np.random.default_rng(0)
    data = table([rng.integers(300, size=500), rng.integers(2, size=500)], sizes=[300, 2])
    assert Scorer(data, "aic").family(1, [0]) == pytest.approx(log_likelihood(data, 1, [0]) - 300, abs=1e-3)


@pytest.mark.parametrize("score", ["bic", "aic", "bdeu"])
def test_scores_agree_with_pgmpy(score):
    import pandas as pd
    from pgmpy.structure_score import AIC, BIC, BDeu

    _, data = sampled(3, 5, 400, concentration=3)
    frame = pd.DataFrame({f"X{v}": np.repeat(codes, data.weights) for v, codes in enumerate(data.codes)})
    peer = BDeu(frame, equivalent_sample_size=1) if score == "bdeu" else {"bic": BIC, "aic": AIC}[score](frame)
    for child, parents in [(0, []), (1, [0]), (2, [0, 4]), (3, [0, 1, 2])]:
        expected = peer.local_score(f"X{child}", tuple(f"X{p}" for p in parents))
        assert Scorer(data, score).family(child, parents) == pytest.approx(expected, abs=1e-3)


def test_auto_follows_its_documented_rule():
    _, data = sampled(4, 4, 150, max_states=6)

    def of_set(members):
        counts, cells = list(tally(data, members).values()), math.prod(data.sizes[members].tolist())
        which = (0.5 + 0.6 * counts.count(1) / len(counts)) * math.log(math.comb(cells, len(counts)))
        fit = sum((n - 0.25) * math.log(n) - 0.25 for n in counts)
        return fit - which - exact_regret(150, len(counts)) / 2 - math.log(cells) ** 2 / 4

    for child, parents in [(0, []), (1, [0]), (2, [0, 1, 3])]:
        expected = of_set([*parents, child]) - of_set(parents) - math.log(4) * len(parents)
        assert Scorer(data).family(child, parents) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("rows", [100, 300, 1000, 10_000])
@pytest.mark.parametrize("states", [2, 10, 30, 100, 250])
def test_auto_does_not_link_independent_variables(rows, states):
    rng = np.random.default_rng(rows + states)
    scorer = Scorer(table(rng.integers(states, size=(20, rows)), sizes=[states] * 20))
    assert sum(scorer.family(v, [0]) > scorer.family(v, []) for v in range(1, 20)) <= 1


def exact_regret(cases, cells):
    """Kontkanen and Myllymäki's recurrence."""
    older = 1.0
    old = sum(math.comb(cases, k) * (k / cases) ** k * (1 - k / cases) ** (cases - k) for k in range(cases + 1))
    for k in range(1, cells):
        older, old = old, old + cases * older / k
    return math.log(older)


def test_qnml_is_close_to_its_exact_value():
    _, data = sampled(1, 4, 200, max_states=4)
    for child, parents in [(0, []), (1, [0]), (2, [0, 1, 3])]:
        rows = math.prod(data.sizes[parents])
        regret = exact_regret(200, rows * data.sizes[child]) - exact_regret(200, rows)
        expected = log_likelihood(data, child, parents) - regret
        assert Scorer(data, "qnml").family(child, parents) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("score", KINDS)
def test_equivalent_graphs_tie_exactly(score):
    scorer = Scorer(sampled(2, 4, 500, max_states=5)[1], score)
    totals = [{scorer.total(graph) for graph in graphs} for graphs in classes(4)]
    assert all(len(total) == 1 for total in totals)
    assert len(set.union(*totals)) == len(totals)


def test_a_table_past_the_limit_is_impossible():
    data = table(np.zeros((5, 1), int), sizes=[100] * 5)
    assert Scorer(data).family(0, [1, 2, 3]) == -math.inf
    assert Scorer(data).family(0, [1, 2]) > -math.inf


def test_gaps_are_refused():
    with pytest.raises(ValueError, match="complete"):
        Scorer(table([[0, 1, 2]], sizes=[2]))


def test_family_counts_leave_out_only_the_cases_with_a_gap_in_the_family():
    rng = np.random.default_rng(0)
    data = table(rng.integers(4, size=(4, 300)), rng.integers(1, 9, 300), sizes=[3, 3, 4, 3])
    counts = tally(data, [2, 0, 1])
    expected = [[counts[a, b, c] for c in range(3)] for a in range(4) for b in range(3)]
    assert family_counts(data, 1, [2, 0]).tolist() == expected
