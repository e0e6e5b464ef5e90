"""bnspec's own format, for `model.json` and lock files. Every later release must read versions 1 to 3."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from itertools import chain, pairwise
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from bnspec.core.diagnostics import Diagnostic, Span, error, warning
from bnspec.core.diagram import OutputValue, Utility
from bnspec.core.graph import Edge, named_edges
from bnspec.core.model import Copy, Model
from bnspec.core.support import rejection, unidentified_warnings
from bnspec.core.tables import configurations
from bnspec.core.variable import DEFAULT_MISSING, Variable
from bnspec.formats.baseline import Baseline
from bnspec.formats.builder import Builder
from bnspec.formats.network_file import NetworkFile
from bnspec.formats.numbers import decimal_rows
from bnspec.formats.spread import Spread, Strict
from bnspec.formats.support import StoredSupport
from bnspec.formats.text import FileText, too_deep

VERSION = 3
_STORED = [own for own in fields(Variable) if own.compare]
_PUNCTUATION = re.compile(r"[\s,:]*")


class StoredRow(Strict):
    given: tuple[str, ...]
    """A state of each parent."""
    p: tuple[float, ...]
    """The probability of each state."""


class StoredWorth(Strict):
    given: tuple[str, ...]
    """A state of each parent."""
    worth: float


class StoredUtility(Strict):
    name: str
    label: str = ""
    description: str = ""
    position: tuple[float, float] | None = None
    parents: tuple[str, ...]
    rows: tuple[StoredWorth, ...]
    """One for each configuration of the parents, in any order."""


class StoredOutput(Strict):
    output: str
    scenario: str
    value: float


class StoredVariable(Strict):
    name: str
    states: tuple[str, ...] = Field(min_length=1)
    ordered: bool = False
    """Whether the states are known to run from lowest to highest."""
    spellings: tuple[tuple[str, ...], ...] = ()
    """For each state, the other ways in which the data spell it."""
    cuts: tuple[float, ...] = ()
    """Inner cut points of a numeric column. A value equal to a cut belongs to the state above it."""
    range: tuple[float | None, float | None] = (None, None)
    """The least and the greatest value that a numeric column may hold. None is no bound."""
    values: tuple[float, ...] = ()
    """The number that each state stands for, where one is given."""
    means: tuple[float | None, ...] = ()
    """The mean of the cases in each bin. None where no case had a number."""
    plausible: tuple[float, float] | None = None
    """Beyond these, a number is far from the cases. A lock file leaves them out."""
    missing: tuple[str, ...] = DEFAULT_MISSING
    """The texts that mean "not known" in the data."""
    column: str = ""
    """The data's column, when it is not `name`."""
    hidden: bool = False
    """Whether the data have no column for it."""
    decision: bool = False
    """Whether its state is chosen. It then has no rows, and its parents are what is known by then."""
    label: str = ""
    description: str = ""
    position: tuple[float, float] | None = None
    """Its place in a drawing, with y running downwards."""
    parents: tuple[str, ...]
    rows: tuple[StoredRow, ...] = ()
    """One for each configuration of the parents, in any order."""

    @model_validator(mode="after")
    def _fits_the_states(self) -> Self:
        if self.spellings and len(self.spellings) != len(self.states):
            raise ValueError("`spellings` needs one list for each state")
        if self.cuts and (len(self.cuts) != len(self.states) - 1 or any(a >= b for a, b in pairwise(self.cuts))):
            raise ValueError("`cuts` must rise, and be one fewer than the states")
        if self.values and len(self.values) != len(self.states):
            raise ValueError("`values` needs one number for each state")
        if self.means and len(self.means) != len(self.states):
            raise ValueError("`means` needs one entry for each state")
        if self.decision and self.rows:
            raise ValueError("a decision has no `rows`")
        return self


class StoredCopy(Strict):
    """Edges of `holder` that could as well be those of `other`, since no case tells the two columns apart."""

    holder: str
    other: str
    edges: tuple[tuple[str, str], ...]


class ModelFile(Strict):
    """A discrete Bayesian network, as bnspec stores it."""

    format: Literal["bnspec-model"]
    version: Literal[1, 2, 3]
    """Version 1 does not tell learned directions from stated ones. Only version 3 has a `spread`."""
    name: str
    description: str = ""
    variables: tuple[StoredVariable, ...]
    open_edges: tuple[tuple[str, str], ...] = ()
    """The [parent, child] edges whose direction neither the data nor the expert settled."""
    learned_edges: tuple[tuple[str, str], ...] = ()
    """Those whose direction only the data gave. An edge that is in neither list is stated."""
    trust_learned_directions: bool = False
    """Whether `do` may rest on learned directions."""
    copies: tuple[StoredCopy, ...] = ()
    barred: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] | None = None
    """Of a graph that a search found: parents, and the children that they may not have. Default: as in `spread`."""
    utilities: tuple[StoredUtility, ...] = ()
    """They add up."""
    outputs: tuple[StoredOutput, ...] = ()
    """What the spec's outputs came to under its scenarios."""
    target: str | None = None
    """What it was built to predict."""
    rejected: tuple[str, ...] = ()
    """The spec's constraints and facts that its data reject."""
    support: StoredSupport | None = None
    spread: Spread | None = None
    baseline: Baseline | None = None
    """Only a lock file has it."""


def dumps(
    model: Model,
    utilities: Sequence[Utility] = (),
    outputs: Sequence[OutputValue] = (),
    spread: Spread | None = None,
    baseline: Baseline | None = None,
    *,
    target: int | None = None,
    rejected: Sequence[str] = (),
) -> str:
    """One table row a line, so that a diff shows which belief changed."""
    head = {"format": "bnspec-model", "version": VERSION if spread else 2, "name": model.name}
    head |= {"description": model.description} if model.description else {}
    variables = ",\n".join(_variable(model, v) for v in range(len(model.variables)))
    tail = ""
    for key, edges in (("open_edges", model.open_edges), ("learned_edges", model.learned_edges)):
        lines = ",\n".join(f"  {_json(edge)}" for edge in named_edges(model.variables, sorted(edges)))
        tail += f', "{key}": [\n{lines}\n]' if edges else ""
    tail += ', "trust_learned_directions": true' * model.trust_learned_directions
    values = [f"  {_json(vars(output) | {'value': _rounded(output.value)})}" for output in outputs]
    copies, worths = [f"  {_json(vars(copy))}" for copy in model.named_copies], [_utility(model, u) for u in utilities]
    for key, items in (("copies", copies), ("utilities", worths), ("outputs", values)):
        lines = ",\n".join(items)
        tail += f', "{key}": [\n{lines}\n]' if items else ""
    if model.barred is not None and (barred := model.named(model.barred)) != _barred_in(spread):
        tail += ', "barred": [' + ",".join(f"\n  {_json(pair)}" for pair in barred) + "\n]"
    tail += "" if target is None else f', "target": {_json(model.variables[target].name)}'
    tail += f', "rejected": {_json(rejected)}' if rejected else ""
    support = StoredSupport.of(model).lines("empty_rows", "unseen_states", "unidentified")
    tail += f', "support": {support}' * (support != "{}")
    tail += f', "spread": {spread.lines("barred", "constraints", "facts", "tables")}' if spread else ""
    tail += f', "baseline": {baseline.lines("adjusted", "columns")}' if baseline else ""
    return f'{_json(head)[:-1]}, "variables": [\n{variables}\n]{tail}}}\n'


def _barred_in(spread: Spread | None) -> tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] | None:
    return spread.barred if spread and spread.graphs else None


def _variable(model: Model, v: int) -> str:
    variable, parents = model.variables[v], model.graph[v]
    head = {f.name: getattr(variable, f.name) for f in _STORED if getattr(variable, f.name) != f.default}
    head["parents"] = [model.variables[p].name for p in parents]
    if variable.decision:
        return f"  {_json(head)}"
    rows = ",\n".join(
        f'    {{"given": {_json(given)}, "p": [{p}]}}'
        for given, p in zip(configurations(model.variables, parents), decimal_rows(model.tables[v], ", "), strict=True)
    )
    return f'  {_json(head)[:-1]}, "rows": [\n{rows}\n  ]}}'


def _utility(model: Model, utility: Utility) -> str:
    head = {key: value for key in ("name", "label", "description", "position") if (value := getattr(utility, key))}
    head["parents"] = [model.variables[p].name for p in utility.parents]
    rows = zip(configurations(model.variables, utility.parents), utility.values.tolist(), strict=True)
    lines = ",\n".join(f"    {_json({'given': given, 'worth': _rounded(worth)})}" for given, worth in rows)
    return f'  {_json(head)[:-1]}, "rows": [\n{lines}\n  ]}}'


def _rounded(value: float) -> float:
    """As the tables are, so that a difference in the last bits does not show."""
    return float(f"{value + 0.0:.12g}")


_json = json.JSONEncoder(ensure_ascii=False).encode


def write(network: NetworkFile, notes: list[Diagnostic]) -> str:
    return dumps(network.model(), network.utilities, network.outputs, target=network.target, rejected=network.rejected)


def read(source: FileText) -> NetworkFile:
    stored, builder = _validated(source), Builder(source)
    starts = [start for _, start in _members(source.text, _offset(source.text, ["variables"]))]
    for variable, start in zip(stored.variables, starts, strict=True):
        builder.declare(Variable(**{f.name: getattr(variable, f.name) for f in _STORED}), source.span(start))
    for variable, start in zip(stored.variables, starts, strict=True):
        _table(builder, variable, start)
    places = _members(source.text, _offset(source.text, ["utilities"])) if stored.utilities else ()
    for utility, (_, start) in zip(stored.utilities, places, strict=True):
        node = Variable(
            utility.name, (), label=utility.label, description=utility.description, position=utility.position
        )
        builder.declare_utility(node, source.span(start))
        _table(builder, utility, start)

    def edges(pairs: Sequence[tuple[str, str]], kind: str, *path: str | int) -> Iterator[Edge]:
        for number, (parent, child) in enumerate(pairs):
            if child not in builder.index or parent not in stored.variables[builder.index[child]].parents:
                message = f"the {kind} edge `{parent} -> {child}` is not in the graph"
                raise error("bad-network", message, source.span(_offset(source.text, [*path, number])))
            yield builder.index[parent], builder.index[child]

    def copied(number: int, copy: StoredCopy) -> Copy:
        if not {copy.holder, copy.other} <= builder.index.keys() or any(copy.holder not in e for e in copy.edges):
            span = source.span(_offset(source.text, ["copies", number]))
            raise error("bad-network", "this entry of `copies` does not fit the model", span)
        own = edges(copy.edges, "copy's", "copies", number, "edges")
        return Copy(builder.index[copy.holder], builder.index[copy.other], tuple(own))

    network = builder.network(stored.name, stored.description, edges(stored.open_edges, "open", "open_edges"))
    network = replace(network, copies=tuple(copied(*each) for each in enumerate(stored.copies)))
    baseline, spread, key = stored.baseline, stored.spread, "spread"
    if baseline and not spread:
        spread, key = Spread(tables=baseline.tables), "baseline"
    support = stored.support or StoredSupport()
    misfits = chain(
        (("support", *path) for path in support.misfits(network.variables, network.graph)),
        (("baseline", *path) for path in (baseline.misfits(network.variables) if baseline else ())),
        ((key, *path) for path in (spread.misfits(network.variables, network.graph) if spread else ())),
    )
    for path in misfits:
        message, span = f"this entry of `{path[1]}` does not fit the model", source.span(_offset(source.text, path))
        raise error("bad-network", message, span, hint="`bnspec run` or `bnspec check --update` writes the file again")
    if stored.target is not None and stored.target not in builder.index:
        span = source.span(_offset(source.text, ["target"]))
        raise error("bad-network", f"the target `{stored.target}` is no variable", span)
    network = replace(
        network, spread=spread, baseline=baseline, support=support.opened(network.variables, network.graph)
    )
    whole = Span(str(source.path))
    notes = [rejection(f"the spec's `{text}`", whole) for text in stored.rejected]
    notes += unidentified_warnings(network.support, network.variables, whole)
    target = None if stored.target is None else builder.index[stored.target]
    network = replace(network, target=target, rejected=stored.rejected, warnings=(*network.warnings, *notes))
    if (barred := _barred_in(spread) if stored.barred is None else stored.barred) is not None:
        names = {variable.name for variable in stored.variables}
        for number, (parents, children) in enumerate(barred):
            if not {*parents, *children} <= names:
                span = source.span(_offset(source.text, ["barred", number]))
                raise error("bad-network", "this entry of `barred` does not fit the model", span)
        place = builder.index.__getitem__
        network = replace(network, barred=tuple((tuple(map(place, a)), tuple(map(place, b))) for a, b in barred))
    if baseline and baseline.masked:
        message = "this lock file is masked, so its numbers differ from its spec's within their sampling error"
        note = warning("masked-lock", message, whole, hint="`bnspec run` writes the exact model.json")
        network = replace(network, warnings=(*network.warnings, note))
    network = replace(network, outputs=tuple(OutputValue(**dict(output)) for output in stored.outputs))
    learned = frozenset(edges(stored.learned_edges, "learned", "learned_edges"))
    return replace(network, learned=learned, trust_learned=stored.trust_learned_directions)


def _table(builder: Builder, variable: StoredVariable | StoredUtility, start: int) -> None:
    source = builder.source

    def place(index: int) -> Span:
        return source.span(_offset(source.text, ["rows", index], start))

    family = builder.family(variable.name, variable.parents, source.span(start))
    if builder.variables[family.child].decision:
        return
    chosen = builder.match_rows(family, [row.given for row in variable.rows], place)
    if isinstance(variable, StoredUtility):
        builder.worth(family, np.array([row.worth for row in variable.rows])[chosen], family.span)
        return
    rows = variable.rows
    for index, row in enumerate(rows):
        if len(row.p) != len(variable.states):
            message = f"a row of {builder.title(family)} has {len(row.p)} numbers, and needs {len(variable.states)}"
            raise error("bad-table", message, place(index))
    builder.table(family, np.array([row.p for row in rows])[chosen], lambda row: place(chosen[row]))


def _validated(source: FileText) -> ModelFile:
    whole = Span(str(source.path))

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            key = next(a for a, b in pairwise(sorted(key for key, _ in pairs)) if a == b)
            raise error("syntax", f"an object has the key `{key}` twice", whole)
        return members

    try:
        document = json.loads(source.text, object_pairs_hook=unique)
    except json.JSONDecodeError as failure:
        raise error("syntax", f"this is not valid JSON: {failure.msg}", source.span(failure.pos)) from None
    except RecursionError:
        raise too_deep(whole) from None
    except ValueError:
        raise error("syntax", "the JSON has a number with too many digits", whole) from None
    if not isinstance(document, dict) or document.get("format") != "bnspec-model":
        raise error("bad-network", "this is not a bnspec model", whole, hint="`bnspec run` writes one, as model.json")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        message = f"the model is in version {version} of the format, and this bnspec reads up to version {VERSION}"
        raise error("unknown-version", message, source.span(_offset(source.text, ["version"])), hint="upgrade bnspec")
    try:
        return ModelFile.model_validate_json(source.text)
    except ValidationError as failure:
        first = failure.errors(include_url=False, include_input=False)[0]
        key = next((f"`{step}`: " for step in reversed(first["loc"]) if isinstance(step, str)), "")
        message = f"the model is not valid: {key}{first['msg'].removeprefix('Value error, ')}"
        raise error("bad-network", message, source.span(_offset(source.text, first["loc"]))) from None


def _members(text: str, start: int) -> Iterator[tuple[str | int, int]]:
    """The key or index, and the offset, of each value in the valid object or array at `start`."""
    decode, index, at = json.JSONDecoder().raw_decode, 0, _skip(text, start + 1)
    while text[start] in "[{" and text[at] not in "]}":
        key, end = decode(text, at) if text[start] == "{" else (index, at)
        yield key, (at := _skip(text, end))
        index, at = index + 1, _skip(text, decode(text, at)[1])


def _offset(text: str, path: Sequence[str | int], start: int = 0) -> int:
    """Where the value at `path` starts, or else the nearest one round it."""
    start = _skip(text, start)
    for step in path:
        start = next((at for key, at in _members(text, start) if key == step), start)
    return start


def _skip(text: str, at: int) -> int:
    return match.end() if (match := _PUNCTUATION.match(text, at)) else at
