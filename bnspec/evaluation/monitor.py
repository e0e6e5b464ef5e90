"""`bnspec check --locked`: tries a locked model on a batch of new cases, with no build."""

from collections.abc import Iterator
from dataclasses import replace

from bnspec.cluster.shards import at_hand
from bnspec.compiler.claims import Check, Metric, Missing
from bnspec.core.executor import Executor
from bnspec.core.expressions import Comparison, quantities
from bnspec.core.knowledge import TableKnowledge
from bnspec.evaluation.checks import evaluate
from bnspec.evaluation.drift import Drift, shifted_columns
from bnspec.evaluation.records import CheckResult
from bnspec.evaluation.shift import implied_profile
from bnspec.formats import NetworkFile
from bnspec.pipeline.build import Build
from bnspec.pipeline.load import LoadedSpec
from bnspec.pipeline.structure import Graphs
from bnspec.pipeline.tables import fit_tables
from bnspec.spec.syntax import NoRejected


def monitor(lock: NetworkFile, loaded: LoadedSpec, executor: Executor) -> tuple[tuple[CheckResult, ...], Drift]:
    """`loaded` has the lock's variables. All its cases are held out."""
    assert loaded.dataset
    plan, model, cases = loaded.plan, lock.model(), at_hand(loaded.dataset.cases)
    absent = loaded.dataset.absent
    skipped = [check for check in plan.checks if not absent.isdisjoint(_columns_of(check, len(plan.variables)))]
    plan = replace(plan, checks=tuple(check for check in plan.checks if check not in skipped))
    # The fit is read only for its verdicts on constraints and facts. The tables stay the lock's.
    judged = any(isinstance(check.claim, NoRejected) for check in plan.checks)
    data, knowledge = (cases.coded(), plan.knowledge) if judged else (None, TableKnowledge())
    step = plan.fit if judged else replace(plan.fit, method="ml")
    fit, em = fit_tables(
        replace(plan, facts=plan.facts * judged),
        model.graph,
        knowledge,
        step,
        data,
        executor,
        source=loaded.dataset.source,
    )
    built = Build(model, data, Graphs(model.graph), plan.knowledge, fit, em, 0.0, lock.utilities)
    batch = replace(loaded, plan=plan, dataset=replace(loaded.dataset, test=cases))
    checks = evaluate(batch, built, executor)[0]
    if lock.baseline and lock.spread and not lock.baseline.columns:
        columns = implied_profile(model, lock.spread.tables, cases)
        lock = replace(lock, baseline=lock.baseline.model_copy(update={"columns": columns}))
    # What has no column is as if hidden.
    seen = tuple(replace(own, hidden=True) if v in absent else own for v, own in enumerate(cases.variables))
    tested = shifted_columns(lock, plan, replace(cases, variables=seen))
    return checks, Drift(
        bool(tested and tested.sure),
        "batch",
        tested.sure if tested else None,
        undecided=tested.undecided if tested else (),
        probability_allowed=plan.drift_probability,
        absent=tuple(plan.variables[v].name for v in sorted(absent)),
        skipped=tuple(check.origin.text for check in skipped),
    )


def _columns_of(check: Check, count: int) -> Iterator[int]:
    """The variables that a check reads from the cases."""
    for term in quantities(*check.claim.sides) if isinstance(check.claim, Comparison) else ():
        if isinstance(term, Missing):
            yield term.variable
        elif isinstance(term, Metric):
            yield from range(count) if term.target is None else (term.target, *(term.given or ()), *dict(term.when))
