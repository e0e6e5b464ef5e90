"""A whole run of a spec: its model, and its checks' results."""

from dataclasses import dataclass, replace
from functools import cached_property

from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import BnspecError, Diagnostic
from bnspec.core.diagram import OutputValue
from bnspec.core.executor import Executor
from bnspec.core.expressions import quantities
from bnspec.evaluation.checks import evaluate
from bnspec.evaluation.outputs import OutputRecord, evaluate_outputs
from bnspec.evaluation.records import CheckResult, HeldOut
from bnspec.inference.decisions.advice import Advice, advise
from bnspec.inference.decisions.following import answering, solved
from bnspec.inference.guesses import guessed_options, guesses
from bnspec.pipeline.build import Build, build_spec, surprises
from bnspec.pipeline.load import LoadedSpec
from bnspec.pipeline.posterior import ModelPosterior


@dataclass(frozen=True, eq=False)
class Run:
    loaded: LoadedSpec
    posterior: ModelPosterior
    checks: tuple[CheckResult, ...]
    held_out: HeldOut | None = None
    """Present when the spec has `data.test`, or a check on a metric."""
    outputs: tuple[OutputRecord, ...] = ()
    advice: Advice | None = None
    """Present when the spec has utilities, and the run explains itself."""
    unsolved: tuple[Diagnostic, ...] = ()
    """Why there is no advice, where it was wanted."""

    @property
    def build(self) -> Build:
        return self.posterior.built

    @property
    def output_values(self) -> tuple[OutputValue, ...]:
        return tuple(OutputValue(each.output, each.scenario, each.estimate.value) for each in self.outputs)

    @property
    def plan(self) -> Plan:
        return self.loaded.plan

    @property
    def ok(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        built = (*surprises(self.plan, self.build.model), *self.build.warnings)
        return (*self.loaded.warnings, *built, *self.unsolved, *self._guesses)

    @cached_property
    def _guesses(self) -> list[Diagnostic]:
        """Behind the advice and the outputs. A check tells of its own."""
        found = list(guessed_options(solved(self.build.diagram))) if self.advice else []
        for output in self.plan.outputs:
            terms = list(quantities(output.expression))
            model = answering(self.build.diagram, None, terms)[0]
            found += (replace(own, spans=output.spans) for own in guesses(model, terms))
        return found


def run(loaded: LoadedSpec, executor: Executor, *, explain: bool = True) -> Run:
    built = build_spec(loaded, executor, explain=explain)
    plan, posterior = loaded.plan, ModelPosterior(loaded.plan, built)
    unsure = posterior if explain else None
    outputs = evaluate_outputs(plan.outputs, built.diagram, unsure, plan.seed)
    outcome = Run(loaded, posterior, *evaluate(loaded, built, executor, posterior.linked), outputs)
    try:
        return replace(
            outcome, advice=advise(solved(built.diagram), unsure, plan.seed) if explain and plan.utilities else None
        )
    except BnspecError as failure:
        # The model is sound all the same, and answers the questions that set its decisions.
        return replace(outcome, unsolved=tuple(replace(each, severity="warning") for each in failure.diagnostics))
