"""A spec's outputs under its scenarios."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bnspec.compiler.claims import Output
from bnspec.core.diagnostics import BnspecError
from bnspec.core.diagram import Diagram
from bnspec.core.expressions import quantities
from bnspec.inference.answers import Posterior, evaluate, evaluate_all
from bnspec.inference.decisions.following import answering


@dataclass(frozen=True)
class Estimate:
    value: float
    lower: float | None = None
    """The ends of its 90% credible interval."""
    upper: float | None = None


@dataclass(frozen=True)
class OutputRecord:
    output: str
    scenario: str
    """Empty when the spec has no scenarios."""
    estimate: Estimate
    difference: Estimate | None
    """From the first scenario, which has none."""


def evaluate_outputs(
    outputs: Sequence[Output], diagram: Diagram, unsure: Posterior | None, seed: int
) -> tuple[OutputRecord, ...]:
    """With `unsure` there are intervals. All use the same draws, so that of a difference is its own."""
    if not outputs:
        return ()
    firsts = {output.text: output for output in reversed(outputs)}
    later = [output for output in outputs if output is not firsts[output.text]]
    expressions = [output.expression for output in outputs]
    expressions += [output.expression.plus(firsts[output.text].expression.times(-1)) for output in later]
    try:
        model, unsure = answering(diagram, unsure, quantities(*expressions))
        figures = evaluate_all(model, expressions, unsure, interval=bool(unsure), seed=seed)
    except BnspecError:
        for output in outputs:  # to find the line
            try:
                evaluate(answering(diagram, None, quantities(output.expression))[0], output.expression)
            except BnspecError as failure:
                raise BnspecError(*(replace(each, spans=output.spans) for each in failure.diagnostics)) from None
        raise
    found = [Estimate(**own) for own in figures]
    differences = dict(zip(later, found[len(outputs) :], strict=True))
    return tuple(
        OutputRecord(output.text, output.scenario, estimate, differences.get(output))
        for output, estimate in zip(outputs, found, strict=False)
    )
