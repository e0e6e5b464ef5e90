"""The run's record of the panel."""

from bnspec.compiler.plan import Plan
from bnspec.core.expressions import Sum
from bnspec.inference.answers import evaluate_all
from bnspec.parameters.layout import TableLayout
from bnspec.parameters.panel.records import Interval, PanelRecord
from bnspec.pipeline.build import Build
from bnspec.pipeline.posterior import ModelPosterior


def panel_record(plan: Plan, build: Build) -> PanelRecord:
    from bnspec.parameters.panel.review import review
    from bnspec.pipeline.panel import counted_pools

    model, fit, knowledge = build.model, build.fit, build.knowledge
    pools = counted_pools(model.variables, knowledge.overall_estimates, build.data)
    asked = [Sum(((1.0, pool.query),)) for pool in pools]
    found = evaluate_all(model, asked, ModelPosterior(plan, build), interval=True, seed=plan.seed) if pools else []
    overall = {pool: Interval(**figures) for pool, figures in zip(pools, found, strict=True)}
    layout = TableLayout(model.variables, model.graph)
    return review(layout, knowledge.estimates, fit.counts, (fit.tables, fit.lower, fit.upper), overall)
