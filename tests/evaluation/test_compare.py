import numpy as np
import pandas as pd
import pytest

import bnspec
from bnspec.core.executor import SERIAL
from bnspec.evaluation.compare import compare
from bnspec.parameters.constraints import centroid, feasible_set
from bnspec.pipeline.load import load_spec


def test_folds_and_methods_share_their_regions_and_score_as_they_do_apart(monkeypatch):
    causes = np.random.default_rng(0).integers(2, size=(60, 3))
    frame = pd.DataFrame({"A": causes[:, 0], "B": causes[:, 1], "Y": 1 * (causes @ [1, 1, 2] > 1)})
    spec = {
        "bnspec": 1,
        "variables": {name: [0, 1] for name in frame},
        "edges": ["A -> Y", "B -> Y"],
        "constraints": ["A increases Y", "B decreases Y"],
    }
    calls, real = [], centroid.centroid
    monkeypatch.setattr(centroid, "centroid", lambda *given: calls.append(1) or real(*given))
    shared = compare(load_spec(spec, frame, SERIAL), SERIAL)
    assert len(calls) == 1
    monkeypatch.setattr(feasible_set, "prepared", feasible_set.FeasibleSet)
    assert compare(load_spec(spec, frame, SERIAL), SERIAL) == shared


@pytest.mark.parametrize("lines", [{}, {"edges": ["A -> B"]}], ids=["learned", "stated"])
def test_the_log_loss_is_that_of_a_check(lines):
    a, b = np.random.default_rng(0).random((2, 600))
    frame = pd.DataFrame({"A": a < 0.3, "B": a + b < 0.8})
    spec = {"bnspec": 1, "checks": ["log_loss > 0"]} | lines
    found = compare(load_spec(spec, frame, SERIAL), SERIAL)
    assert (found.cases, found.folds, found.repeats) == (600, 5, 3)
    (figure,) = bnspec.run(spec, data=frame).record["held_out"]["figures"]
    assert [own.log_loss for own in (*found.graphs, *found.methods) if own.chosen] == pytest.approx(
        [figure["value"]] * 2
    )


def test_constraints_on_other_variables_leave_a_figure_alone():
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(600, 8)), columns=[*"ABCDEYXZ"])
    spec = {"bnspec": 1, "edges": ["A, B, C, D, E -> Y", "X -> Z"], "checks": ["log_loss(Z | X) > 0"]}
    specs = spec, spec | {"constraints": [f"{name} increases Y" for name in "ABCD"]}
    free, bound = (compare(load_spec(own, frame, SERIAL), SERIAL) for own in specs)
    assert (free.repeats, free.method_repeats, bound.repeats, bound.method_repeats) == (3, 3, 3, 1)
    assert bound.graphs[0].nodes["Z"] == pytest.approx(free.graphs[0].nodes["Z"])
    assert [own.nodes["Z"] for own in bound.methods] == pytest.approx([300] * len(bound.methods), rel=0.02)
    before, after = (bnspec.run(own, data=frame).record["held_out"]["figures"][0]["value"] for own in specs)
    assert after == pytest.approx(before)
