"""Rows of a Netica table that hold no numbers. The reader fills them in, so they must be unable to occur."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bnspec.core.arrays import Bools
from bnspec.core.diagnostics import BnspecError, error
from bnspec.core.diagram import Diagram, placeholder
from bnspec.core.graph import ancestors
from bnspec.core.model import Model
from bnspec.formats.builder import Builder, TableHead
from bnspec.formats.network_file import NetworkFile
from bnspec.inference.exact import posterior


@dataclass(frozen=True, eq=False)
class BlankRows:
    family: TableHead
    rows: Bools
    """In the file's order."""
    impossible: bool
    """Whether the file marks them all as impossible, and not merely as undefined."""


def refuse_reachable(builder: Builder, network: NetworkFile, blanks: Sequence[BlankRows]) -> None:
    """The file's word that a row is impossible stands only where it cannot be tested."""
    lacking = {v for v, table in enumerate(network.tables) if table is None}
    # A table that is yet to be learned may give any state a chance.
    tables = (
        placeholder(network.variables, v, network.graph[v]) if table is None else table
        for v, table in enumerate(network.tables)
    )
    model, policy = replace(network, tables=tuple(tables)).model(), None
    if not lacking and any(blank.family.child in builder.utilities for blank in blanks):
        from bnspec.inference.decisions.following import followed

        with suppress(BnspecError):  # With no best policy to be had, nothing rests on a utility's rows.
            policy = followed(Diagram(model, network.utilities))
    for blank in blanks:
        family, is_utility = blank.family, blank.family.child in builder.utilities
        if blank.impossible and not lacking.isdisjoint(ancestors(network.graph, family.parents)):
            continue
        possible = _possible(builder, policy if is_utility else model, family)
        if (reached := blank.rows & (not blank.impossible if possible is None else possible)).any():
            code, what = ("bad-utility", "its worth") if is_utility else ("bad-table", "a distribution")
            message = f"{builder.title(family)} has no numbers{builder.given(family, int(reached.argmax()))}"
            with builder.trying():
                raise error(code, message, family.span, hint=f"that row can occur, so give it {what}")
    builder.stop_if_refused()


def _possible(builder: Builder, model: Model | None, family: TableHead) -> Bools | None:
    """The rows that can occur, in the file's order. None if that cannot be worked out."""
    if not family.parents:
        return np.ones(1, np.bool_)
    falling = tuple(k for k, p in enumerate(family.parents) if builder.variables[p].name in builder.falling)
    try:
        return np.flip(posterior(model, family.parents), falling).ravel() > 0 if model else None
    except BnspecError:  # too many paths for exact inference
        return None
