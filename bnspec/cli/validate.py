"""`bnspec validate`."""

from pathlib import Path
from typing import Any

import click

from bnspec.cli import common


@click.command("validate")
@click.argument("specs", metavar="SPEC...", nargs=-1, required=True, type=common.FILE)
@click.option("--plan", "show_plan", is_flag=True, help="Show the steps, and what each statement expands to.")
@common.specs_option
@common.json_option
@common.guarded
def command(specs: tuple[Path, ...], show_plan: bool, only_specs: bool, as_json: bool) -> int:
    """Find every error in specs, with no learning."""
    from bnspec.core.diagnostics import BnspecError
    from bnspec.pipeline.load import load_spec
    from bnspec.report.terminal.plan import outline, plan_text
    from bnspec.spec.document import says_bnspec

    results: list[dict[str, Any]] = []
    for spec in filter(says_bnspec, specs) if only_specs else specs:
        try:
            loaded = load_spec(spec)
            if loaded.plan.facts:
                from bnspec.pipeline.tables import check_facts

                check_facts(loaded.plan)
            ok, diagnostics, explanation = True, loaded.warnings, outline(loaded.plan) if show_plan else None
        except BnspecError as failure:
            ok, diagnostics, explanation = False, failure.diagnostics, None
        common.complain(diagnostics)
        results.append({"spec": spec, "ok": ok, "diagnostics": diagnostics, "plan": explanation})
        if not as_json:
            errors = sum(diagnostic.severity == "error" for diagnostic in diagnostics)
            common.say(f"{spec}: valid" if ok else f"{spec}: {errors} error{'s' * (errors > 1)}")
            if explanation:
                common.say(plan_text(explanation))
    ok = all(result["ok"] for result in results)
    if as_json:
        common.say_json({"ok": ok, "specs": results})
    return 0 if ok else common.BAD_INPUT
