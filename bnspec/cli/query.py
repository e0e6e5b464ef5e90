"""`bnspec query`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import click

from bnspec.cli import common


@click.command("query")
@click.argument("path", metavar="MODEL", type=common.FILE)
@click.argument("text", metavar="[QUERY]", default="")
@click.option("--all", "every", is_flag=True, help="Every variable's distribution, in place of QUERY.")
@click.option("--given", multiple=True, metavar="EVIDENCE", help="Evidence for --all, or for every term of QUERY.")
@click.option("--mpe", is_flag=True, help="The likeliest joint states. QUERY is the evidence, and may be left out.")
@click.option("--sensitivity", is_flag=True, help="The variables and table cells that move the answer most.")
@click.option("--samples", type=click.IntRange(1, 10**9), metavar="N", help="Estimate it from N random cases.")
@click.option("--interval", is_flag=True, help="Add a 90% credible interval. MODEL is a spec, or built from one.")
@click.option("--seed", type=int, default=0, metavar="S", help="For --samples and --interval. Default: 0.")
@common.json_option
@common.guarded
def command(
    path: Path,
    text: str,
    every: bool,
    given: tuple[str, ...],
    mpe: bool,
    sensitivity: bool,
    samples: int | None,
    interval: bool,
    seed: int,
    as_json: bool,
) -> None:
    """Ask a model for a distribution, a probability, or the value of an expression.

    \b
    bnspec query coma.yaml "P(Tumour | Coma=yes)"
    bnspec query coma.yaml "P(Coma=yes | do(Tumour=yes)) - P(Coma=yes)" --interval
    bnspec query coma.yaml --all --given "Coma={yes: 0.8, no: 0.2}"
    bnspec query coma.yaml --mpe "Coma=yes"
    """
    if sum(map(bool, (mpe, sensitivity, samples, interval))) > 1:
        raise click.UsageError("give at most one of --mpe, --sensitivity, --samples and --interval")
    if every and (text or mpe or sensitivity):
        raise click.UsageError('--all takes no QUERY, --mpe or --sensitivity: its evidence goes in --given "A=a"')
    if not (text or mpe or every):
        raise click.UsageError('give a QUERY, such as "P(C | A=a)", or --all')
    from bnspec.compiler.checks import lower_evidence, lower_expression
    from bnspec.core.diagnostics import error
    from bnspec.core.expressions import quantities
    from bnspec.core.quoting import quote
    from bnspec.inference import answers
    from bnspec.inference.decisions.following import answering
    from bnspec.inference.guesses import guesses
    from bnspec.inference.query import Query
    from bnspec.pipeline.models import open_model
    from bnspec.report.terminal.answers import all_text, answer_text, explanation_text, sensitivity_text, value_text

    with common.working() as executor:
        opened = open_model(path, executor)
    common.complain(opened.warnings)
    names = opened.model.names
    if every or (mpe and not re.match(r"\s*[Pp]\s*\(", text)):
        terms = [lower_evidence(names, ", ".join(filter(str.strip, (text, *given))))]
        query: object = terms[0]
    else:
        evidence = lower_evidence(names, ", ".join(filter(str.strip, given)))
        head, bar, rest = text.partition("|")
        if bare := next((own.strip() for own in (text, head) if own.strip().strip("`") in names.index), None):
            name = quote(bare.strip("`"))
            text = f"P({name})" if bare == text.strip() else f"P({name} {bar}{rest})"
        expression = lower_expression(names, text, evidence, listing=True, utilities=opened.diagram.utilities)
        terms, query = list(quantities(expression)), expression.only
    # With --all or --mpe, every variable is asked about.
    asked = [replace(terms[0], events=tuple((v, ()) for v in range(len(names.variables))))] if every or mpe else terms
    model, posterior = answering(opened.linked(terms[:1]), opened.posterior, terms, whole=every or mpe or sensitivity)
    notes = [] if samples else list(guesses(model, asked))
    result: Mapping[str, object]
    if not isinstance(query, Query) or query.kind != "probability":
        if mpe or sensitivity or samples:
            message = "--mpe, --sensitivity and --samples take one `P(...)`, and no other expression"
            raise error("bad-argument", message, hint="ask for each probability on its own")
        each = opened.linked_each(terms)
        result = figures = answers.evaluate(model, expression, posterior, interval=interval, seed=seed, linked=each)
        shown = value_text(figures)
    elif mpe:
        explanation = answers.explanation(model, query)
        result, shown = vars(explanation), explanation_text(model.names, explanation)
    elif sensitivity:
        records = answers.sensitivities(model, query)
        result, shown = {"sensitivity": records}, "\n\n".join(sensitivity_text(model.names, r) for r in records)
    else:
        if every:
            found = answers.answer_all(model, query, posterior, samples=samples, interval=interval, seed=seed)
            # A variable that needs a link put back gets just its own, as if it were asked about alone.
            for one in found if query.do else ():
                if (diagram := opened.linked([one])) is not opened.diagram:
                    linked, unsure = answering(diagram, opened.posterior, [one], whole=True)
                    found[one] = answers.answer(linked, one, unsure, samples=samples, interval=interval, seed=seed)
        else:
            found = {query: answers.answer(model, query, posterior, samples=samples, interval=interval, seed=seed)}
        outcomes = [row for asked, own in found.items() for row in answers.answer_rows(model, asked, own)]
        rows = [{"states": states, **own} for states, own in outcomes]
        result = {"distribution": rows} if every or query.listed else outcomes[0][1]
        shown = "" if as_json else (all_text if every else answer_text)(model.names, outcomes)
    common.complain(notes)
    if as_json:
        extra = {key: own for key, own in (("given", ", ".join(given)), ("diagnostics", notes)) if own}
        common.say_json({"ok": True, "query": text, **extra, **result})
    else:
        common.say(shown)
