"""The most probable explanation."""

import math
from collections.abc import Mapping

from bnspec.core.model import Model
from bnspec.inference.contract import maximum
from bnspec.inference.query import contradiction, log_evidence
from bnspec.inference.question import NOTHING, Evidence, Question

_HINT = "observe more variables, or ask for one variable at a time"


def most_probable(
    model: Model, evidence: Evidence = NOTHING, do: Mapping[int, int] = NOTHING
) -> tuple[dict[int, int], float]:
    """The likeliest joint states of the variables whose state is not given, and their probability given the rest."""
    question = Question(model, evidence, do)
    unknown = [v for v in range(len(model.variables)) if v not in question.known]
    families = question.families(unknown)
    states, log_best = maximum(question.plan(families, (), _HINT), question.factors(families))
    if log_best == -math.inf:
        raise contradiction(question)
    log_total = log_evidence(question, question.families(), _HINT)
    return {v: states.get(v, 0) for v in unknown}, min(1.0, math.exp(log_best - log_total))
