"""What a plan makes of copied rows."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from bnspec.cluster.shards import Shards, at_hand
from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, warning
from bnspec.data.cases import Cases, binned
from bnspec.data.coded import Data


class CopiedCases:
    """Under the default methods, sure copies are left out before anything is held out, learned or counted."""

    def __init__(self, plan: Plan, cases: Cases | Shards) -> None:
        self._plan, self._source = plan, cases

    @property
    def _cases(self) -> Cases:
        return at_hand(self._source)

    @staticmethod
    def applies(plan: Plan, cases: Cases | Shards) -> bool:
        if isinstance(cases, Cases) and cases.design:
            return False
        return plan.fit.method == "posterior" and all(step.options.score == "auto" for step in plan.steps)

    @cached_property
    def _data(self) -> Data | None:
        """None if no row is repeated, or if the build will refuse its own cases."""
        with suppress(BnspecError):
            return self._cases.coded() if self._cases.weights.max() > 1 else None
        return None

    @cached_property
    def cases(self) -> Cases:
        from bnspec.structure.repeats import without_sure_copies

        plan, cases, data = self._plan, self._cases, self._data
        if not data or (thinned := without_sure_copies(data, plan.seed, None if plan.steps else plan.graph)) is data:
            return cases
        # Rows that differ in a number are separate cases, even in one bin.
        columns = enumerate(zip(data.variables, cases.codes, strict=True))
        codes = [binned(cases.numbers[v], own) if v in cases.numbers else column for v, (own, column) in columns]
        rows = np.unique(codes, axis=1, return_inverse=True)[1].ravel()
        kept = np.rint(cases.weights * (thinned.weights / data.weights)[rows]).clip(1).astype(np.int64)
        return cases.apart(cases.weights - kept)[0]

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        # A structure step warns of doubtful copies itself.
        if self._data and self.cases is self._cases and not self._plan.steps:
            return Copies(self._plan, self._data).warnings
        hint = "the copies were left out. If they are separate cases, name a column of case numbers as `data.group`"
        return _warnings(self._plan, self._cases.count, self.cases.count, hint)


def _warnings(plan: Plan, count: int, fewer: int, hint: str) -> tuple[Diagnostic, ...]:
    message = f"the {count:,} cases look like copies of about {fewer:,}: chance cannot explain their repeats"
    return (warning("repeated-rows", message, Span(plan.file), hint=hint),) * (fewer < count)


class Copies:
    """Repeats that the tables count, and that only a structure step may leave out.

    The published scores take the cases as they are. With them, copies are looked for only if warnings are read.
    """

    def __init__(self, plan: Plan, data: Data) -> None:
        self._plan, self._data = plan, data
        self._dropped = bool(plan.steps) and all(step.options.score == "auto" for step in plan.steps)

    @property
    def cases(self) -> Data:
        """Those to learn from."""
        return self._thinned if self._dropped else self._data

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        hint = "the tables count every row" + ", but the graph was learned without the repeats" * self._dropped
        hint += ". Remove any copies; if these are separate cases, name a column of case numbers as `data.group`"
        return _warnings(self._plan, self._data.count, self._thinned.count, hint)

    @cached_property
    def _thinned(self) -> Data:
        from bnspec.structure.repeats import without_repeats

        return without_repeats(self._data, self._plan.seed, None if self._plan.steps else self._plan.graph)
