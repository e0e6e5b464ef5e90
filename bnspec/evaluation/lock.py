"""`bnspec check`: evaluates a spec's checks, and compares its model with its lock file."""

import math
import re
import time
from copy import copy
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from bnspec.core.diagnostics import BnspecError, Diagnostic, error
from bnspec.core.executor import Executor
from bnspec.core.files import keep_apart, write_text
from bnspec.core.support import Support
from bnspec.evaluation.adjustment import adjusted
from bnspec.evaluation.digests import data_checksum, order_digest, spec_digest
from bnspec.evaluation.disclosure import mask_of, refuse_personal_states
from bnspec.evaluation.drift import Drift, as_locked, drift
from bnspec.evaluation.monitor import monitor
from bnspec.evaluation.records import CheckResult
from bnspec.evaluation.run import Run, run
from bnspec.evaluation.shift import profile
from bnspec.formats import NetworkFile, model_json, read
from bnspec.formats.baseline import Baseline
from bnspec.pipeline.load import load_spec
from bnspec.pipeline.spread import spread_of

_FRACTION = re.compile(r"(\d+\.\d+(?:e-\d+)?)")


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
    loaded, mask = outcome.loaded, mask_of(outcome.loaded, outcome.build)
    if mask:
        refuse_personal_states(loaded, mask.cases)
        mask = adjusted(mask)
    diagram, outputs = as_locked(outcome, mask.model if mask else outcome.build.model)
    baseline = Baseline(
        spec=spec_digest(loaded),
        order=order_digest(loaded),
        data=data_checksum(mask.cases) if mask else "",
        seed=loaded.plan.seed,
        release=version("bnspec"),
        masked=bool(mask),
        suppressed=mask.suppressed if mask else "",
        adjusted=mask.adjustments if mask else (),
        columns=profile(diagram.model, mask.cases, mask.key) if mask else {},
    )
    # The limits follow from two cases, and an empty row tells what no case is like.
    variables = tuple(replace(variable, plausible=None) for variable in diagram.model.variables)
    model = replace(
        diagram.model, variables=variables, support=Support(unidentified=diagram.model.support.unidentified)
    )
    spread = spread_of(outcome.posterior, mask, baseline.columns)
    target, rejected = loaded.plan.target, outcome.build.rejected
    return model_json.dumps(model, diagram.utilities, outputs, spread, baseline, target=target, rejected=rejected)


def _alike(old: str, new: str) -> bool:
    """But for the last digits, in which machines differ."""
    a, b = _FRACTION.split(old), _FRACTION.split(new)
    pairs = zip(map(float, a[1::2]), map(float, b[1::2]), strict=True)
    return a[::2] == b[::2] and all(math.isclose(x, y, rel_tol=1e-6) for x, y in pairs)


def _drift(lock: NetworkFile, outcome: Run, data: Path | None, executor: Executor) -> Drift:
    """The seed and the order of the variables break ties. A model that has moved is built again with the lock's."""
    found, loaded = drift(lock, outcome), outcome.loaded
    if not (found.drifted and lock.baseline):
        return found
    place = {variable.name: v for v, variable in enumerate(lock.variables)}
    declared = loaded.document.spec.variables
    ordered = dict(sorted(declared.items(), key=lambda item: place.get(item[0], len(place))))
    # The order of decisions is part of the model.
    reordered = list(ordered) != list(declared) and (found.cause == "order" or not outcome.build.diagram.decisions)
    if not reordered and lock.baseline.seed == outcome.plan.seed:
        return found
    if reordered:
        document = copy(loaded.document)
        document.spec = document.spec.model_copy(update={"variables": ordered})
        loaded = replace(load_spec(document, data, executor), document=loaded.document)
    plan = replace(loaded.plan, seed=lock.baseline.seed, checks=())
    found = drift(lock, run(replace(loaded, plan=plan), executor, explain=False))
    return replace(found, cause="seed") if found.cause == "nothing" and not found.drifted else found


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
        found = replace(found, checks=outcome.checks, diagnostics=(*outcome.warnings, *outcome.build.rejections))
        lock = lock_path(spec)
        if lock.exists() or lock.is_symlink():
            try:
                found = replace(found, lock=lock, drift=_drift(read(lock), outcome, data, executor))
            except BnspecError:
                # A lock file that a merge has broken is mended by writing it again.
                if not update:
                    raise
        if update:
            keep_apart(lock, loaded.inputs)
            text, is_kept = lock_text(outcome), found.drift and not found.drift.drifted
            if not (is_kept and _alike(lock.read_text("utf-8", "replace"), text)):
                write_text(lock, text)
            found = replace(found, lock=lock, updated=True)
        found = replace(found, ok=outcome.ok and (update or not (found.drift and found.drift.drifted)))
    except BnspecError as failure:
        found = replace(found, diagnostics=(*found.diagnostics, *failure.diagnostics))
    return replace(found, seconds=time.perf_counter() - started)
