"""Answers that come from one pass for many queries, against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

from bnspec.core.graph import edges_of
from bnspec.inference import elimination, gradients
from bnspec.inference.gradients import QueryFunction, QueryFunctions
from bnspec.inference.marginals import edge_joints
from bnspec.inference.query import Query
from bnspec.parameters.layout import TableLayout
from tests.inference.oracles import awkward_model, brute_weights, model_of, onto, quick, random_tables, seeds


@quick
@given(seeds)
def test_the_joints_of_the_edges(seed):
    model = awkward_model(np.random.default_rng(seed))
    joint, found = brute_weights(model, {}, {}), edge_joints(model)
    edges = [edge for edge in edges_of(model.graph) if all(model.variables[v].size > 1 for v in edge)]
    assert found.keys() == {*edges, *((b, a) for a, b in edges)}
    for pair, own in found.items():
        np.testing.assert_allclose(own, onto(joint, pair), atol=1e-12)


@pytest.mark.parametrize("cells", [0, 10_000])
@pytest.mark.parametrize("seed", range(4))
def test_queries_that_share_their_sums(seed, cells, monkeypatch):
    monkeypatch.setattr(elimination, "_LAST_CELLS", 1)
    monkeypatch.setattr(gradients, "_SHARED_CELLS", cells)
    monkeypatch.setattr(gradients, "_BATCH_CELLS", 400)
    rng = np.random.default_rng(seed)
    graph = tuple(tuple(sorted(rng.choice(v, min(v, 2), replace=False).tolist())) for v in range(7))
    model = model_of(graph, random_tables(rng, graph, [2, 3] * 3 + [2]))
    models = [replace(model, tables=tuple(random_tables(rng, graph, [2, 3] * 3 + [2]))) for _ in range(5)]
    queries = [
        Query("", events, seen, do)
        for events in [((2, (0,)),), ((5, (0, 2)),), ((4, (1,)), (5, (0,))), ((5, (1,)), (4, (0,)))]
        for seen in [(), ((6, (1,)),), ((3, (0, 1)),), ((3, (1, 2)),)]
        for do in [(), ((1, 0),), ((1, 2),)]
    ]
    layout = TableLayout(model.variables, graph)
    columns = np.array([layout.join(own.tables) for own in models]).T
    functions = [QueryFunction(model, query, layout.first_cell) for query in queries]
    for query, found in zip(queries, QueryFunctions(functions, np.arange(len(columns))).values(columns), strict=True):
        targets, states = zip(*query.events, strict=True)
        joints = [onto(brute_weights(own, dict(query.given), dict(query.do)), targets) for own in models]
        np.testing.assert_allclose(found, [joint[np.ix_(*states)].sum() / joint.sum() for joint in joints])
