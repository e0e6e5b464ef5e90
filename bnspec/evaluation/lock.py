"""`bnspec check`: evaluates a spec's checks, and compares its model with its lock file."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bnspec.cluster.shards import at_hand
from bnspec.core.diagnostics import BnspecError, Diagnostic, error
from bnspec.core.executor import Executor
from bnspec.core.files import keep_apart, write_text
from bnspec.core.variable import Variable
from bnspec.data.coded import Data
from bnspec.evaluation.digests import data_checksum, order_digest, spec_digest
from bnspec.evaluation.drift import Drift, drift
from bnspec.evaluation.monitor import monitor
from bnspec.evaluation.records import CheckResult
from bnspec.evaluation.run import Run, run
from bnspec.evaluation.shift import profile
from bnspec.formats import NetworkFile, model_json, read
from bnspec.formats.baseline import BASE, Baseline
from bnspec.pipeline.load import load_spec
from bnspec.pipeline.spread import spreads


@dataclass(frozen=True)
class CheckedSpec:
    """What `bnspec check` found of one spec."""

    spec: Path
    ok: bool = False
    checks: tuple[CheckResult, ...] = ()
    lock: Path | None = None
    """None when there is no lock file."""
    drift: Drift | None = None
    """From the lock file as it was."""
    updated: bool = False
    diagnostics: tuple[Diagnostic, ...] = ()
    inputs: tuple[Path, ...] = ()
    """Every file that was read. Empty when the spec did not compile."""
    seconds: float = 0.0

    @property
    def errors(self) -> list[Diagnostic]:
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error"]


def lock_path(spec: Path) -> Path:
    return spec.parent / f"{spec.stem}.lock.json"


def lock_text(outcome: Run) -> str:
    loaded, built = outcome.loaded, outcome.build
    model, cases = built.diagram.model, at_hand(loaded.dataset.cases) if loaded.dataset else None
    baseline = Baseline(
        spec=spec_digest(loaded),
        order=order_digest(loaded),
        searched=bool(loaded.plan.steps and cases),
        facts=bool(loaded.plan.facts or loaded.plan.knowledge.overall_estimates),
        data=data_checksum(cases) if cases else "",
        seed=loaded.plan.seed,
        columns=profile(model, cases) if cases else {},
        tables=spreads(model, built.fit, loaded.plan.seed),
    )
    if isinstance(built.data, Data):
        model = replace(model, variables=tuple(_blurred(x, built.data, v) for v, x in enumerate(model.variables)))
    return model_json.dumps(model, loaded.plan.utilities, outcome.output_values, baseline)


def _blurred(variable: Variable, data: Data, v: int) -> Variable:
    """An exact mean gives away the values of a few cases, and two locks' means that of the case between them."""
    cuts, means = variable.cuts, list(variable.means)
    for k, count in enumerate(np.bincount(data.codes[v], data.cases, variable.size)[: len(means)]):
        if (mean := means[k]) is None:
            continue
        # One case moves the mean by about this distance over the count.
        distance = min(abs(mean - cut) for cut in cuts[max(k - 1, 0) : k + 1])
        if count < BASE and not (k in (0, len(cuts)) and variable.range[k > 0] is None):
            means[k] = None  # The middle stands in. An open bin has none.
        elif distance:
            low, high = variable.range
            rounded = round(mean, -math.floor(math.log10(distance * BASE / max(count, BASE))))
            means[k] = min(max(rounded, -math.inf if low is None else low), math.inf if high is None else high) + 0.0
    return replace(variable, means=tuple(means))


def _drift(lock: NetworkFile, outcome: Run, executor: Executor) -> Drift:
    """What another seed alone does is no drift, so a model that has moved is built again with the lock's."""
    found = drift(lock, outcome)
    if found.drifted and lock.baseline and lock.baseline.seed != outcome.plan.seed:
        plan = replace(outcome.plan, seed=lock.baseline.seed, checks=())
        found = drift(lock, run(replace(outcome.loaded, plan=plan), executor, explain=False))
        if found.cause == "nothing" and not found.drifted:
            return replace(found, cause="seed")
    return found


def check_locked(spec: Path, data: Path | None, executor: Executor) -> CheckedSpec:
    """Builds nothing: tries the lock file's model on the cases."""
    started, found, path = time.perf_counter(), CheckedSpec(spec), lock_path(spec)
    try:
        if not path.exists():
            raise error("no-lock", f"there is no `{path}`", hint="`bnspec check --update` writes one beside its spec")
        lock = read(path)
        loaded = load_spec(spec, data, executor, locked=lock.variables)
        found = replace(found, inputs=loaded.inputs, diagnostics=loaded.warnings)
        if loaded.dataset is None:
            raise error("bad-argument", "`--locked` needs cases, and the spec has none", hint="add `--data FILE`")
        checks, drifted = monitor(lock, loaded, executor)
        ok = all(check.passed for check in checks) and not drifted.drifted
        found = replace(found, ok=ok, checks=checks, lock=path, drift=drifted)
    except BnspecError as failure:
        found = replace(found, diagnostics=(*found.diagnostics, *failure.diagnostics))
    return replace(found, seconds=time.perf_counter() - started)


def check_spec(spec: Path, data: Path | None, executor: Executor, *, update: bool) -> CheckedSpec:
    """Bad input is part of the result, along with all that was found before it."""
    started, found = time.perf_counter(), CheckedSpec(spec)
    try:
        loaded = load_spec(spec, data, executor)
        found = replace(found, inputs=loaded.inputs, diagnostics=loaded.warnings)
        outcome = run(loaded, executor, explain=False)
        found = replace(found, checks=outcome.checks, diagnostics=outcome.warnings)
        lock = lock_path(spec)
        if lock.exists() or lock.is_symlink():
            try:
                found = replace(found, lock=lock, drift=_drift(read(lock), outcome, executor))
            except BnspecError:
                # A lock file that a merge has broken is mended by writing it again.
                if not update:
                    raise
        if update:
            keep_apart(lock, loaded.inputs)
            write_text(lock, lock_text(outcome))
            found = replace(found, lock=lock, updated=True)
        found = replace(found, ok=outcome.ok and (update or not (found.drift and found.drift.drifted)))
    except BnspecError as failure:
        found = replace(found, diagnostics=(*found.diagnostics, *failure.diagnostics))
    return replace(found, seconds=time.perf_counter() - started)
