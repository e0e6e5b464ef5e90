"""run.json: the inputs' hashes, what each step decided, and what the checks found."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import pydantic_core

from bnspec.core.diagnostics import Diagnostic
from bnspec.core.graph import edges_of, named_edges
from bnspec.core.model import NamedCopy
from bnspec.core.tables import configurations
from bnspec.data.coded import Data
from bnspec.evaluation.outputs import OutputRecord
from bnspec.evaluation.panel import panel_record
from bnspec.evaluation.records import CheckResult, HeldOut
from bnspec.evaluation.run import Run
from bnspec.inference.decisions.advice import Advice
from bnspec.parameters.constraints.records import Verdict
from bnspec.parameters.em.records import EmRecord
from bnspec.parameters.facts.records import FactVerdict
from bnspec.parameters.panel.records import PanelRecord
from bnspec.pipeline.build import Build
from bnspec.pipeline.structure import StepRecord


@dataclass(frozen=True)
class InputRecord:
    path: str
    sha256: str


@dataclass(frozen=True, slots=True)
class RowRecord:
    """One row of a table. Its lists follow the variable's states."""

    given: tuple[str, ...]
    """The parents' states."""
    counts: list[float]
    """The cases in each state. After EM they are effective cases: expected, and discounted for the missing cells."""
    prior: list[float]
    ess: float | None
    """The cases that the prior is worth. None in a fixed row."""
    p: list[float]
    lower: list[float]
    """The ends of each cell's 90% credible interval."""
    upper: list[float]


@dataclass(frozen=True)
class TableRecord:
    variable: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    rows: tuple[RowRecord, ...]
    """A decision has none."""


@dataclass(frozen=True)
class FitRecord:
    method: str
    seconds: float
    em: EmRecord | None
    """None when no cell was missing."""
    constraints: tuple[Verdict, ...]
    tables: tuple[TableRecord, ...]
    facts: tuple[FactVerdict, ...] = ()


@dataclass(frozen=True)
class RunFile:
    """What one run of a spec did."""

    format: Literal["bnspec-run"]
    version: Literal[1]
    name: str
    seed: int
    ok: bool
    """Whether every check passed."""
    inputs: tuple[InputRecord, ...]
    cases: int
    """How many the model was built on."""
    edges: tuple[tuple[str, str], ...]
    open_edges: tuple[tuple[str, str], ...]
    """The edges whose direction neither the data nor the expert settled."""
    steps: tuple[StepRecord, ...]
    checks: tuple[CheckResult, ...]
    held_out: HeldOut | None
    warnings: tuple[Diagnostic, ...]
    fit: FitRecord
    outputs: tuple[OutputRecord, ...] = ()
    """Each of the spec's outputs under each scenario."""
    decision: Advice | None = None
    """The best policy, if the spec has utilities."""
    panel: PanelRecord | None = None
    """Each expert beside the pool and the data, if the spec has estimates."""
    effective_cases: float | None = None
    """The independent cases that they are worth, if they have survey weights or groups."""
    learned_edges: tuple[tuple[str, str], ...] = ()
    """The edges whose direction only the data gave."""
    target: str | None = None
    """The variable that the model was built to predict."""
    copies: tuple[NamedCopy, ...] = ()
    """The edges that the data cannot place, because a column has a copy."""


def run_file(outcome: Run) -> RunFile:
    plan, build = outcome.plan, outcome.build
    tables = tuple(_table(build, v) for v in range(len(plan.variables)))
    return RunFile(
        format="bnspec-run",
        version=1,
        name=plan.name,
        seed=plan.seed,
        ok=outcome.ok,
        inputs=tuple(InputRecord(path.as_posix(), digest) for path, digest in outcome.loaded.digests.items()),
        cases=build.count,
        edges=named_edges(plan.variables, edges_of(build.model.graph)),
        open_edges=named_edges(plan.variables, sorted(build.model.open_edges)),
        steps=build.graphs.records,
        checks=outcome.checks,
        held_out=outcome.held_out,
        warnings=outcome.warnings,
        fit=FitRecord(plan.fit.method, build.fit_seconds, build.em, build.fit.verdicts, tables, build.fit.facts),
        outputs=outcome.outputs,
        decision=outcome.advice,
        panel=panel_record(plan, build) if build.knowledge.every_estimate else None,
        effective_cases=build.data.worth if isinstance(build.data, Data) and build.data.sample else None,
        learned_edges=named_edges(plan.variables, sorted(build.model.learned_edges)),
        target=None if plan.target is None else plan.variables[plan.target].name,
        copies=build.model.named_copies,
    )


def dumps(record: RunFile) -> bytes:
    return pydantic_core.to_json(record, indent=1, inf_nan_mode="null") + b"\n"


def as_dict(record: RunFile) -> dict[str, Any]:
    values: dict[str, Any] = pydantic_core.from_json(dumps(record))
    return values


def _table(build: Build, v: int) -> TableRecord:
    variables, parents, fit = build.model.variables, build.model.graph[v], build.fit
    ess = [None if math.isinf(value) else value for value in fit.ess[v].tolist()]
    counts, prior, p, lower, upper = (
        of[v].tolist() for of in (fit.counts, fit.priors, fit.tables, fit.lower, fit.upper)
    )
    keys = () if variables[v].decision else configurations(variables, parents)
    rows = tuple(map(RowRecord, keys, counts, prior, ess, p, lower, upper))
    return TableRecord(variables[v].name, variables[v].states, tuple(variables[u].name for u in parents), rows)
