"""`bnspec decide`."""

from pathlib import Path

import click

from bnspec.cli import common


@click.command("decide")
@click.argument("path", metavar="MODEL", type=common.FILE)
@click.option("--given", multiple=True, metavar="EVIDENCE", help="What is known or decided already, as in A=a.")
@click.option("--seed", type=int, default=0, metavar="S", help="For the intervals. Default: 0.")
@common.json_option
@common.guarded
def command(path: Path, given: tuple[str, ...], seed: int, as_json: bool) -> None:
    """Find the best policy, what each option is worth, and what it would pay to know."""
    from bnspec.compiler.checks import lower_evidence
    from bnspec.inference.decisions.advice import advise
    from bnspec.inference.guesses import guessed_options
    from bnspec.pipeline.models import open_model
    from bnspec.report.terminal.decisions import advice_text

    with common.working() as executor:
        opened = open_model(path, executor)
    common.complain(opened.warnings)
    evidence = lower_evidence(opened.model.names, ", ".join(filter(str.strip, given)))
    solution = opened.solve(evidence)
    advice = advise(solution, opened.posterior, seed)
    common.complain(guessed_options(solution))
    if as_json:
        common.say_json({"ok": True, **vars(advice)})
    else:
        common.say(advice_text(advice, opened.model.names))
