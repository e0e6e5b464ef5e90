"""What a plan's structure steps make of copied rows."""

from functools import cached_property

from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import Diagnostic, Span, warning
from bnspec.data.coded import Data


class Copies:
    """The published scores take the cases as they are. With them, copies are looked for only if warnings are read."""

    def __init__(self, plan: Plan, data: Data) -> None:
        self._plan, self._data = plan, data
        self._dropped = all(step.options.score == "auto" for step in plan.steps)

    @property
    def cases(self) -> Data:
        """Those to learn from."""
        return self._thinned if self._dropped else self._data

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        if self._thinned is self._data:
            return ()
        count, fewer = self._data.count, self._thinned.count
        message = f"the {count:,} cases look like copies of about {fewer:,}: chance cannot explain their repeats"
        hint = "remove the copies, which make the model look surer than it is" + (
            ". The graph was learned without them; if they are separate cases, set `score: bic` to count them all"
            if self._dropped
            else " and can link unrelated variables"
        )
        return (warning("repeated-rows", message, Span(self._plan.file), hint=hint),)

    @cached_property
    def _thinned(self) -> Data:
        from bnspec.structure.repeats import without_repeats

        return without_repeats(self._data, self._plan.seed)
