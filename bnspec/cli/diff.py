"""`bnspec diff`."""

from pathlib import Path

import click

from bnspec.cli import common


@click.command("diff")
@click.argument("before", metavar="MODEL", type=common.FILE)
@click.argument("after", metavar="MODEL", type=common.FILE)
@click.option(
    "--top", type=click.IntRange(1), default=20, metavar="N", help="How many rows and marginals to list. Default: 20."
)
@click.option("--draw", type=common.FILE, metavar="FILE", help="Also draw both graphs in one .svg or .png.")
@common.markdown_option
@common.json_option
@common.guarded
def command(before: Path, after: Path, top: int, draw: Path | None, markdown: bool, as_json: bool) -> None:
    """Show what changed from the first model to the second: the best choices, variables, edges and numbers."""
    common.one_format(as_json, markdown)
    from bnspec.evaluation.diff import diff
    from bnspec.evaluation.pair import open_pair
    from bnspec.formats import with_names_of
    from bnspec.report.markdown import diff_markdown
    from bnspec.report.terminal.comparisons import diff_text

    with common.working() as executor:
        old, new = open_pair((before, after), executor)
    common.complain((*old.warnings, *new.warnings))
    second = with_names_of(old.model, new.model, after)
    first = with_names_of(second, old.model, before)
    found = diff(first, second, top, (old.diagram.utilities, new.diagram.utilities))
    if draw:
        from bnspec.core.files import keep_apart
        from bnspec.report.drawing.pictures import pair_picture, save_picture

        keep_apart(draw, (*old.inputs, *new.inputs))
        names = (before.name, after.name) if before.name != after.name else (str(before), str(after))
        common.complain(save_picture(pair_picture(first, second, names), draw))
    if as_json:
        common.say_json({"ok": True, "same": found.same, **vars(found)})
    else:
        common.say(diff_markdown(found, before, after) if markdown else diff_text(found))
