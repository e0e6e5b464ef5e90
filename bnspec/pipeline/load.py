"""Makes a spec ready to run: reads the cases that it asks for, compiles it, and tests its constraints for conflicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from bnspec.cluster.shards import Shards, at_hand, read_shards
from bnspec.compiler.compile import compile_spec, data_request, in_order
from bnspec.compiler.data import ColumnSummary, DataRequest
from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import BnspecError, Diagnostic, error
from bnspec.core.executor import Executor, cores
from bnspec.core.files import hashing
from bnspec.core.variable import Variable
from bnspec.data.auto_bins import FEW, with_bins
from bnspec.data.cases import Cases
from bnspec.data.files.source import Source, find_files
from bnspec.pipeline.bins import bin_counts
from bnspec.pipeline.copies import CopiedCases
from bnspec.spec.document import Document, load
from bnspec.spec.fields import ConstraintItem


@dataclass(frozen=True, eq=False)
class Dataset:
    source: Source
    cases: Cases | Shards
    """All of `source`."""
    test: Cases | float | None = None
    """The cases of a second file, or the share of `cases` to hold out."""
    test_paths: tuple[Path, ...] = ()
    absent: frozenset[int] = frozenset()
    """The variables of a locked model for which a batch has no column. They are gaps in `cases`."""
    copies: CopiedCases | None = None

    @property
    def columns(self) -> ColumnSummary:
        cases = self.cases
        empty = (x.name for v, x in enumerate(cases.variables) if cases.missing(v) == cases.count)
        return ColumnSummary(cases.variables, frozenset(empty))

    def split(self, seed: int) -> tuple[Cases, Cases | None]:
        """The training cases, and those of `data.test`."""
        cases = self.copies.cases if self.copies else at_hand(self.cases)
        return cases.split(self.test, seed) if isinstance(self.test, float) else (cases, self.test)


@dataclass(frozen=True, eq=False)
class LoadedSpec:
    document: Document
    plan: Plan
    dataset: Dataset | None
    digests: Mapping[Path, str]
    """The SHA-256 of every file, as it was when it was read."""
    warnings: tuple[Diagnostic, ...]

    @property
    def inputs(self) -> tuple[Path, ...]:
        return tuple(self.digests)

    def plan_with(self, constraints: Sequence[ConstraintItem]) -> Plan:
        """The plan as it would be with more constraints. The data are not read again."""
        return _checked_plan(self.document, self.dataset, (), self.dataset is not None, constraints)[0]


def load_spec(
    spec: Path | Mapping[str, Any] | Document,
    data: Any = None,
    executor: Executor | None = None,
    *,
    locked: Sequence[Variable] = (),
    open_rows: bool = False,
) -> LoadedSpec:
    """Raises every error in the spec and its data. `data` is a path or a DataFrame to read in place of the spec's.

    The cases are read as the `locked` variables, if there are any, whatever states and cuts they would give themselves.
    """
    document, dataset, found = spec if isinstance(spec, Document) else load(spec), None, tuple[Diagnostic, ...]()
    document.open_rows, document.locked = open_rows, bool(locked)
    with hashing() as digests:
        if request := data_request(document, data_given=data is not None):
            request = _as_locked(request, locked) if locked else request
            try:
                dataset = _read(document, request, data, executor or Executor(cores()))
                found = (*dataset.cases.warnings, *(dataset.test.warnings if isinstance(dataset.test, Cases) else ()))
            except BnspecError as failure:
                found = failure.diagnostics
        plan, warnings = _checked_plan(document, dataset, found, data is not None)
    if dataset and isinstance(dataset.cases, Shards):
        digests |= dataset.cases.digests
    # Counts, survey weights and groups say what each row is worth.
    if dataset and not (locked or dataset.source.weight) and CopiedCases.applies(plan, dataset.cases):
        dataset = replace(dataset, copies=CopiedCases(plan, dataset.cases))
    data_paths = (*dataset.source.paths, *dataset.test_paths) if dataset else ()
    own = {spec: document.sha256} if isinstance(spec, Path) else {}
    inputs = own | {path: digests[path] for path in (*data_paths, *plan.network_files)}
    return LoadedSpec(document, plan, dataset, inputs, warnings)


def _as_locked(request: DataRequest, locked: Sequence[Variable]) -> DataRequest:
    names = {variable.name for variable in locked}
    for name in (variable.name for variable in request.variables if variable.name not in names):
        hint = "use the spec that the lock file was written from, or write it again with `--update`"
        raise error("unknown-variable", f"the lock file lacks `{name}`", request.spans[name], hint=hint)
    return replace(request, variables=tuple(locked), bins=frozenset(), discover=False, test=None)


def _checked_plan(
    document: Document,
    dataset: Dataset | None,
    found: Sequence[Diagnostic],
    data_given: bool,
    constraints: Sequence[ConstraintItem] = (),
) -> tuple[Plan, tuple[Diagnostic, ...]]:
    """The plan and its warnings. Conflicts are sought even beside other errors, so that one run reports them all."""
    columns = dataset.columns if dataset else None
    if columns and document.locked:  # Nothing is learned from a batch, so an empty column is no fault of the spec.
        columns = replace(columns, empty=frozenset())
    compiled = compile_spec(document, columns, data_given=data_given, constraints=constraints)
    plan, found = compiled.plan, [*found, *compiled.diagnostics]
    if plan and plan.knowledge.constraints:
        from bnspec.parameters.constraints.conflicts import find_conflicts

        try:
            found += find_conflicts(plan.variables, plan.certain_graph, plan.knowledge.settled)
        except BnspecError as failure:
            found += failure.diagnostics
    diagnostics = in_order(found, document.file)
    if plan is None or compiled.waiting or any(diagnostic.severity == "error" for diagnostic in diagnostics):
        raise BnspecError(*diagnostics)
    return plan, diagnostics


def _absent(variables: Sequence[Variable], source: Source) -> frozenset[int]:
    """A batch often lacks the outcome. One that lacks every column is the wrong file, which the reader will say."""
    from bnspec.data.files.header import Header
    from bnspec.data.files.opening import open_files

    wanted = {v: variable.heading for v, variable in enumerate(variables) if not variable.hidden}
    header = Header(next(open_files(source, list(wanted.values()))), wanted.values())
    absent = frozenset(v for v, name in wanted.items() if not header.every(name))
    return absent if len(absent) < len(wanted) else frozenset()


def _read(document: Document, request: DataRequest, data: Any, executor: Executor) -> Dataset:
    from bnspec.data.coding.read import read_cases

    if isinstance(data, str | Path):
        source = replace(request.source, paths=find_files(Path(), str(data)), span=None)
    elif data is not None:
        source = Source(frame=data, weight=request.source.weight, unknown=request.source.unknown)
    elif request.path is None:
        raise error(
            "missing-key", "`data` has no `path`", *request.source.spans, hint="add it, or pass the data to the run"
        )
    else:
        source = replace(request.source, paths=find_files(document.folder, request.path.as_path(), request.path.span()))
    if document.locked and (absent := _absent(request.variables, source)):
        hidden = tuple(replace(x, hidden=True) if v in absent else x for v, x in enumerate(request.variables))
        batch = _read(document, replace(request, variables=hidden), data, executor)
        return replace(batch, cases=replace(at_hand(batch.cases), variables=request.variables), absent=absent)
    automatic = {v for v in request.bins if not request.variables[v].states}
    will_split = isinstance(request.test, float) and any(variable.cuts for variable in request.variables)
    read = partial(
        read_cases,
        variables=[with_bins(own, FEW) if v in automatic else own for v, own in enumerate(request.variables)],
        bins=request.bins,
        discover=request.discover,
        ignore=request.ignore,
        missing=request.missing,
        spans=request.spans,
        kind=request.weight_kind,
        group=request.group,
        will_split=will_split,
    )
    # Undeclared states, groups, and weights not known to be counts depend on all files at once, so are read here.
    is_declared = not request.discover and all(variable.states for variable in request.variables)
    is_declared &= request.weight_kind == "count" and not request.group and not will_split
    shards = read_shards(executor, source, request.variables, read, bool(request.bins)) if is_declared else None
    cases = shards or read(source, jobs=executor.jobs)
    if isinstance(cases, Cases) and automatic:
        rough = compile_spec(document, Dataset(source, cases).columns).plan if document.spec.target else None
        cases = cases.with_bins(bin_counts(cases, automatic, rough))
    if not isinstance(request.test, str):
        return Dataset(source, cases, request.test)
    span = document.span("data", "test")
    paths = find_files(document.folder, request.test.as_path(), request.test.span())
    if shared := {path.resolve() for path in paths} & {path.resolve() for path in source.paths}:
        message = f"`{min(shared).name}` is both training and test data"
        raise error("wrong-value", message, span, hint="metrics need rows that the model was not built on")
    tested = replace(request.source, paths=paths, span=span)
    test = read_cases(
        tested,
        cases.variables,
        bins=request.bins,
        spans=request.spans,
        missing=request.missing,
        not_counts=request.ignore,
        kind=request.weight_kind or "count",
        group=request.group,
        training_groups=cases.group_labels if isinstance(cases, Cases) else (),
    )
    return Dataset(source, cases, test, paths)
