"""Digests that tell whether a spec or its cases changed. Order, comments and the way a file is saved do not show."""

import hashlib
import json
import re
from functools import cache
from typing import Any

import numpy as np
from pydantic import BaseModel

from bnspec.core.diagram import decision_order
from bnspec.core.seeds import derive
from bnspec.data.cases import Cases
from bnspec.pipeline.load import LoadedSpec

_NO_PART_OF_THE_MODEL = {
    "Spec": {"name", "description", "seed", "checks", "folds", "drift", "outputs"},
    "DataSpec": {"path", "sheet", "encoding", "separator", "decimal", "skip"},
    "VariableSpec": {"label", "description", "position"},
}
_REMARKS = {"why", "source"}
_UNORDERED = {"edges", "required", "forbidden", "constraints", "facts", "estimates", "ignore", "missing", "tier"}
_SPACING = re.compile(r"(?<!\w)\s+|\s+(?!\w)")


def spec_digest(loaded: LoadedSpec) -> str:
    names = [variable.name for variable in loaded.plan.variables]
    # What the spec takes from network files.
    opinions = {
        name: [
            sorted((names[b.edge[0]], names[b.edge[1]], b.exists, b.confidence) for b in opinion.beliefs),
            {names[v]: np.sort(table, axis=None).round(9).tolist() for v, table in opinion.tables.items()},
        ]
        for name, opinion in loaded.plan.opinions.items()
    }
    spec = _canonical(loaded.document.spec, sort=True)
    spec = {key: value for key, value in spec.items() if value and key != "edges"}  # `opinions` has the edges
    decisions = [names[d] for d in decision_order(loaded.plan.variables, loaded.plan.certain_graph)]
    return _digest(json.dumps([spec, opinions, decisions], sort_keys=True))


def order_digest(loaded: LoadedSpec) -> str:
    """Changes with the order of variables and statements too, which breaks a search's ties as a seed does."""
    return _digest(json.dumps(_canonical(loaded.document.spec, sort=False)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _canonical(value: Any, key: str = "", *, sort: bool) -> Any:
    if isinstance(value, BaseModel):
        left_out = _REMARKS | _NO_PART_OF_THE_MODEL.get(type(value).__name__, set())
        kept = ((k, own) for k, own in value if k not in left_out and own != type(value).model_fields[k].default)
        return {k: _canonical(own, k, sort=sort) for k, own in kept}
    if isinstance(value, dict) and key == "states":  # their order says which is higher
        return [[str(state), _canonical(own, sort=sort)] for state, own in value.items()]
    if isinstance(value, dict):
        return {str(k): _canonical(own, sort=sort) for k, own in value.items()}
    if isinstance(value, list | tuple):
        items = [_canonical(item, "tier" if key == "tiers" else "", sort=sort) for item in value]
        return sorted(items, key=lambda item: json.dumps(item, sort_keys=True)) if sort and key in _UNORDERED else items
    return _SPACING.sub("", value) if isinstance(value, str) else str(value)


def data_key(cases: Cases) -> int:
    """A secret of whoever has all the cases. It is slow to compute, so that guesses at them cannot be tried in bulk."""
    return _stretched(_row_sum(cases))


@cache
def _stretched(total: int) -> int:
    return int.from_bytes(hashlib.scrypt(total.to_bytes(8), salt=b"bnspec", n=2**14, r=8, p=1, dklen=8)) >> 1


def data_checksum(cases: Cases, *, masked: bool = True) -> str:
    """That of a lock of version 2, which is not `masked`, is the head of the sum itself."""
    return f"{derive(data_key(cases), 'checksum') >> 47 if masked else _row_sum(cases) >> 48:04x}"


def _row_sum(cases: Cases) -> int:
    """Of a hash of each row."""
    rows = np.zeros(len(cases.weights), np.uint64)
    for v, variable in enumerate(cases.variables):
        if v in cases.numbers:
            # Single precision drops the last bits, in which formats differ.
            with np.errstate(over="ignore"):
                cells = np.nan_to_num(cases.numbers[v], nan=-np.inf).astype(np.float32).view(np.uint32)
            rows += _mixed(cells.astype(np.uint64) + np.uint64(derive(0, variable.name)))
        elif not variable.hidden:
            states = [derive(0, variable.name, state) for state in (*variable.states, "")]
            rows += np.array(states, np.uint64)[cases.codes[v]]
    weights = cases.row_totals
    if cases.design and (groups := cases.design.groups) is not None:
        rows += np.bincount(groups, cases.weights).astype(np.uint64)[groups]
    return int((_mixed(rows) * weights.astype(np.uint64)).sum())


def _mixed(bits: Any) -> Any:
    """The finaliser of SplitMix64."""
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> 31
