"""report.html, and its short form for a notebook. The words are in templates/."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from bnspec.core.graph import Edge, reverse
from bnspec.core.knowledge import Influence
from bnspec.core.tables import configurations
from bnspec.core.variable import cut_text
from bnspec.evaluation.run import Run
from bnspec.inference.decisions.following import followed
from bnspec.inference.marginals import Marginals, prior_marginals
from bnspec.parameters.methods.camap import sample_size_bound
from bnspec.report import decisions, wording
from bnspec.report.bidi import isolate_names
from bnspec.report.drawing.pictures import MOST_WITH_BARS, best_marginals, diagram_cards
from bnspec.report.drawing.svg import BLUE, INK, OCHRE, PLAIN, Arrow, Drawing, Pen, draw
from bnspec.report.html.drivers import Drivers, drivers
from bnspec.report.html.excerpts import Excerpt, excerpts
from bnspec.report.html.origins import EdgeOrigin, edge_origins
from bnspec.report.html.what_if import what_if
from bnspec.report.influences import spelled_out, table_influences
from bnspec.report.wording import counted

if TYPE_CHECKING:
    from bnspec.evaluation.run_file import RunFile

_TEMPLATES = Path(__file__).with_name("templates")
_PENS = {
    "expert": Pen("From the expert", OCHRE, "6 3"),
    "data": Pen("From the data", BLUE),
    "both": Pen("From the expert, and backed by the data", INK, double=True),
}


@dataclass(frozen=True, eq=False)
class Review:
    marginals: Marginals
    known: bool
    """Whether the states have probabilities. With decisions, that takes a best policy."""
    origins: dict[Edge, EdgeOrigin]
    excerpts: list[Excerpt]
    drivers: list[Drivers]
    most_parents: int
    cases_needed: float
    """The CaMAP paper's bound on the cases that counting alone needs."""


def review(outcome: Run) -> Review:
    plan, build, model = outcome.plan, outcome.build, outcome.build.model
    shares, most_parents = prior_marginals(model, plan.seed), max(map(len, model.graph))
    best = best_marginals(build.diagram, plan.seed) if build.diagram.decisions else shares
    return Review(
        best or shares,
        best is not None,
        edge_origins(plan, build),
        excerpts(build, shares, plan.facts),
        drivers(plan, followed(build.diagram), best) if best else [],
        most_parents,
        sample_size_bound(len(model.graph), most_parents),
    )


def report_page(outcome: Run, record: RunFile, *, live: bool = False) -> str:
    """A `live` page listens to the server that it came from."""
    model, found = outcome.build.model, review(outcome)
    questions = what_if(outcome.build.diagram, outcome.plan.outputs) if found.known else None
    scripts = ["report.js", *["propagate.js", "what_if.js"] * bool(questions), *["live.js"] * live]
    verdicts: dict[str, list[object]] = {}
    for verdict in record.fit.constraints:
        verdicts.setdefault(verdict.variable, []).append(verdict)
    knowledge = outcome.build.knowledge
    shown = {each.origin for each in knowledge.constraints} | {each.origin for each in knowledge.tables.values()}
    return render(
        "report.html",
        run=record,
        plan=outcome.plan,
        dataset=outcome.loaded.dataset,
        model=model,
        review=found,
        children=reverse(model.graph),
        verdicts=verdicts,
        withheld={
            model.variables[v].name: own.described(model.variables)
            for own in model.support.unidentified
            for v in own.tables
        },
        explained=[
            {s: None for p in parents for s in found.origins[p, v].statements if (s.why or s.source) and s not in shown}
            for v, parents in enumerate(model.graph)
        ],
        meanings={c.origin: spelled_out(model.variables, c.influence) for c in knowledge.constraints if c.influence}
        | {
            c.origin: spelled_out(model.variables, c.claim)
            for c in outcome.plan.checks
            if isinstance(c.claim, Influence)
        },
        table_meanings={v: table_influences(model.variables, table) for v, table in knowledge.tables.items()},
        counted_as="effective case" if record.fit.em or record.effective_cases else "case",
        zip=zip,
        configurations=configurations,
        written=knowledge.tables,
        drawing=_drawing(outcome, found.marginals if found.known else None, found.origins, linked=True),
        bars=len(model.variables) <= MOST_WITH_BARS and found.known,
        what_if=questions,
        **_head(f"{record.name}: model report", scripts),
    )


def empty_page(title: str) -> str:
    """A live page for a spec that has no model yet."""
    return render("empty.html", **_head(title, ["live.js"]))


def _head(title: str, scripts: list[str]) -> dict[str, str]:
    """The page may use its own style and script, and nothing else."""
    style, *parts = ((_TEMPLATES / name).read_text("utf-8") for name in ("report.css", *scripts))
    script = "\n".join(parts)
    policy = f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; base-uri 'none'; "
    policy += "form-action 'none'" + "; connect-src 'self'" * ("live.js" in scripts)
    return {"title": title, "style": style, "script": script, "policy": policy}


def notebook_page(outcome: Run) -> str:
    """A fragment with no script and no style sheet, which a notebook would let act on its own page."""
    plan, build = outcome.plan, outcome.build
    drawing = _drawing(outcome, best_marginals(build.diagram, plan.seed), edge_origins(plan, build), linked=False)
    return render("notebook.html", outcome=outcome, model=build.model, drawing=drawing)


def _drawing(outcome: Run, shares: Marginals | None, origins: Mapping[Edge, EdgeOrigin], *, linked: bool) -> Drawing:
    model = outcome.build.model
    cards, arrows = diagram_cards(model.variables, outcome.plan.utilities, shares, model.support.unsettled)
    if linked:
        cards = [replace(card, link="#decision" if card.utility else f"#v{v}") for v, card in enumerate(cards)]
    arrows |= {
        edge: Arrow(_PENS[origin.source] if outcome.plan.steps else PLAIN, edge in model.open_edges, origin.strength)
        for edge, origin in origins.items()
    }
    return draw(model.name, cards, arrows)


def _sections(html: str) -> list[tuple[str, str]]:
    """The id of each section, and its name in the menu: its `data-menu`, or else its heading."""
    found = re.findall(r'<section id="([^"]+)"(?: data-menu="([^"]+)")?[^>]*>\s*<h2>([^<]*)', html)
    return [(name, short or heading) for name, short, heading in found]


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def render(template: str, **values: object) -> str:
    return isolate_names(wording.writable(_environment().get_template(template).render(values)))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a template is used once, so folding its constants costs more than it saves
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "counted": counted,
        "percent": wording.percent,
        "amount": wording.amount,
        "figure": wording.figure,
        "interval": wording.interval,
        "sides": wording.sides,
        "cut": cut_text,
        "case": wording.case,
        "evidence": wording.evidence,
        "worth": decisions.worth,
        "policy_lines": decisions.policy_lines,
        "belief_words": decisions.belief_words,
        "estimate_cells": decisions.estimate_cells,
        "obstacle": wording.OBSTACLES.get,
        "at": lambda key, mapping: mapping[key],
        "sections": _sections,
    }
    return environment
