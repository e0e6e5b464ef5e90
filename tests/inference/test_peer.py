import numpy as np
import pytest

from bnspec.formats.networks import read_model
from bnspec.inference.predict import log_likelihood, predict
from bnspec.inference.query import marginals, posterior
from bnspec.inference.sample import sample
from tests.inference.oracles import with_gaps
from tests.support import SHARED, needs_shared

pyagrum = pytest.importorskip("pyagrum")
pytestmark = needs_shared


def both(name):
    model, bn = read_model(SHARED / "networks" / f"{name}.bif.gz"), pyagrum.BayesNet()
    for v, variable in enumerate(model.variables):
        bn.add(pyagrum.LabelizedVariable(f"V{v}", "", variable.size))
    for v, parents in enumerate(model.graph):
        for parent in reversed(parents):
            bn.addArc(parent, v)
        bn.cpt(v).fillWith(model.tables[v].ravel().tolist())
    return model, bn


@pytest.mark.parametrize(
    "name",
    ["asia", "sachs", "alarm", "insurance", "hailfinder", "win95pts", "hepar2", "andes", "pigs", "munin", "link"],
)
def test_posteriors_agree_with_pyagrum(name):
    model, bn = both(name)
    rng, size = np.random.default_rng(0), len(model.variables)
    for seed, fraction in enumerate([1 - 5 / size, 1 - 5 / size, 0.5]):
        row, target = with_gaps(rng, model, sample(model, 1, seed), fraction), int(rng.integers(size))
        evidence = {v: s for v, s in enumerate(row[:, 0].tolist()) if s < model.variables[v].size and v != target}
        engine = pyagrum.LazyPropagation(bn)
        engine.setEvidence(evidence)
        engine.setTargets({target})
        expected = engine.posterior(target).tolist()
        np.testing.assert_allclose(posterior(model, [target], evidence), expected, atol=1e-9)
        np.testing.assert_allclose(predict(model, target, row)[0], expected, atol=1e-9)


@pytest.mark.parametrize("name", ["alarm", "insurance", "hepar2"])
def test_marginals_and_likelihood_agree_with_pyagrum(name):
    model, bn = both(name)
    row = with_gaps(np.random.default_rng(0), model, sample(model, 1, 0), 0.8)
    evidence = {v: s for v, s in enumerate(row[:, 0].tolist()) if s < model.variables[v].size}
    engine = pyagrum.LazyPropagation(bn)
    engine.setEvidence(evidence)
    for v, marginal in enumerate(marginals(model, evidence)):
        np.testing.assert_allclose(marginal, engine.posterior(v).tolist(), atol=1e-9)
    assert log_likelihood(model, row)[0] == pytest.approx(np.log(engine.evidenceProbability()))
