"""Finds and reads a spec's data, which settle the variables and states that it does not declare."""

from __future__ import annotations

import glob
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bnspec.compiler.context import Context, Scope
from bnspec.compiler.plan import Sample
from bnspec.compiler.variables import declare, file_markers
from bnspec.core.diagnostics import Span, did_you_mean, error, warning
from bnspec.core.variable import Variable, number
from bnspec.spec.models import DataSpec

if TYPE_CHECKING:
    from bnspec.core.cases import Cases
    from bnspec.core.shards import Shards

Reader = Callable[..., "Cases | Shards"]
"""Has the signature of `read_cases`."""


def load_variables(context: Context, has_data: bool, replacement: Any, reader: Reader | None) -> Sample | None:
    """Sets the context's names. `replacement` is a path or a DataFrame to read in place of the spec's file."""
    spec, document = context.spec, context.document
    data = spec.data or DataSpec()
    declared = declare(context, has_data)
    discover = has_data and (data.columns == "all" or (data.columns is None and not spec.variables))
    sample = None
    with context.trying():
        if not has_data and not spec.variables and document.intact("variables"):
            hint = "declare `variables`, or name a `data` file"
            raise error("missing-key", "the spec has no variables", document.span("bnspec"), hint=hint)
        all_declared = document.intact("variables") and len(declared) == len(spec.variables)
        if has_data and document.intact("data") and (all_declared or not discover):
            sample = _read(context, data, declared, discover, replacement, reader)
    variables = sample.cases.variables if sample else [variable for variable in declared if variable.states]
    unseen = sample is None and (discover or not document.intact("data"))
    context.names = Scope(
        [_as_declared(context, variable) for variable in variables],
        lambda name: unseen or name in spec.variables or not document.intact("variables", name),
    )
    return sample


def _as_declared(context: Context, variable: Variable) -> Variable:
    declared = context.spec.variables.get(variable.name)  # type: ignore[call-overload]
    return replace(variable, ordered=False) if declared and declared.ordered is False else variable


def _read(
    context: Context, data: DataSpec, declared: list[Variable], discover: bool, replacement: Any, reader: Reader | None
) -> Sample:
    from bnspec.formats.tables.cases import read_cases
    from bnspec.formats.tables.source import Source

    span, read = context.document.span("data", "path"), reader or read_cases
    options: dict[str, Any] = {
        key: getattr(data, key) and str(getattr(data, key))
        for key in ("weight", "sheet", "encoding", "separator", "decimal")
    }
    if isinstance(replacement, str | Path):
        source = Source(_files(context, Path(), str(replacement), ()), **options)
    elif replacement is not None:
        source = Source(frame=replacement, weight=options["weight"])
    elif data.path is None:
        raise error("missing-key", "`data` has no `path`", span, hint="add it, or pass the data to the run")
    else:
        source = Source(_spec_files(context, data.path), span=span, **options)

    spans: dict[str, Span] = {str(name): name.span() for name in (*data.ignore, *context.spec.variables)}
    binned = {name for name, spec in context.spec.variables.items() if spec.bins}
    bins = {v for v, variable in enumerate(declared) if variable.name in binned}
    _check_ignored(data, declared)
    ignore = tuple(map(str, data.ignore))
    cases = read(
        source, declared, bins=bins, discover=discover, ignore=ignore, missing=file_markers(context), spans=spans
    )

    context.report(*cases.warnings)
    for v, variable in enumerate(declared):
        if not variable.hidden and cases.missing(v) == cases.count:
            message = f"no case has a value of `{variable.name}`"
            hint = "check its column and `missing`, or mark it `hidden`; formulas need saving by a spreadsheet"
            context.report(warning("empty-column", message, spans[variable.name], hint=hint))
    if data.test is None:
        return Sample(source, cases, None)
    span = context.document.span("data", "test")
    if (data.test.path is None) == (data.test.fraction is None):
        raise error("wrong-value", "`test` takes a file or a `fraction`", span, hint="write `test: {fraction: 0.33}`")
    if "folds" in context.spec.model_fields_set:
        context.report(warning("unused", "`data.test` takes the place of folds", context.document.span("folds")))
    if data.test.path is None:
        return Sample(source, cases, data.test.fraction)
    if number(data.test.path.removesuffix("%")) is not None:
        raise error("wrong-value", "`test` names a file", span, hint=f"write `test: {{fraction: {data.test.path}}}`")
    paths = _spec_files(context, data.test.path)
    if shared := {path.resolve() for path in paths} & {path.resolve() for path in source.paths}:
        message = f"`{min(shared).name}` is both training and test data"
        raise error("wrong-value", message, span, hint="metrics need rows that the model was not built on")
    return Sample(
        source,
        cases,
        read_cases(Source(paths, span=span, **options), cases.variables, bins=bins, spans=spans, not_counts=ignore),
    )


def _check_ignored(data: DataSpec, declared: Sequence[Variable]) -> None:
    columns = {variable.column or variable.name for variable in declared if not variable.hidden}
    for name in data.ignore:
        if name in columns:
            raise error("wrong-value", f"`{name}` is both ignored and a variable", name.span(), hint="keep one")


def _spec_files(context: Context, text: Any) -> tuple[Path, ...]:
    context.path(text)
    return _files(context, context.document.folder, text.replace("\\", "/"), (text.span(),))


def _files(context: Context, folder: Path, pattern: str, spans: tuple[Span, ...]) -> tuple[Path, ...]:
    """The file of that name, else those that it matches as a glob."""
    names = glob.glob(glob.escape(pattern), root_dir=folder) or glob.glob(pattern, root_dir=folder)  # noqa: PTH207
    if not names:
        path = folder / pattern
        near = did_you_mean(path.name, glob.glob("*", root_dir=path.parent))  # noqa: PTH207
        hint = near or ("a path in a spec is relative to the spec's folder" if spans else "")
        raise error("cannot-read", f"there is no file `{path}`", *spans, hint=hint)
    paths = tuple(folder / name for name in sorted(names))
    context.inputs += paths
    return paths
