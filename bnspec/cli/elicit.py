"""`bnspec elicit`."""

from collections.abc import Sequence
from pathlib import Path

import click

from bnspec.cli import common

_QUESTIONS = 20


@click.command("elicit")
@click.argument("spec", type=common.FILE)
@click.option("--out", type=common.FILE, metavar="SHEET", help="The workbook to write, ending in .xlsx.")
@click.option("--questions", type=click.IntRange(1, 1000), metavar="N", help=f"How many. Default: {_QUESTIONS}.")
@click.option("--about", metavar="VARIABLE", multiple=True, help="Ask only about this variable. May be repeated.")
@click.option("--facts", is_flag=True, help="Also ask for prevalences and predictive values.")
@click.option(
    "--answers",
    type=common.FILE,
    metavar="SHEET",
    multiple=True,
    help="A filled workbook. May be repeated.",
)
@click.option("--into", type=common.FILE, metavar="SPEC", help="Add the answers to this spec, and do not print them.")
@common.data_option
@common.jobs_option
@common.json_option
@common.guarded
def command(
    spec: Path,
    out: Path | None,
    questions: int | None,
    about: Sequence[str],
    facts: bool,
    answers: Sequence[Path],
    into: Path | None,
    data: Path | None,
    jobs: int | None,
    as_json: bool,
) -> int:
    """Write the questions most worth an expert's time, or turn a panel's answers into lines of the spec."""
    if bool(out) == bool(answers):
        raise click.UsageError("Give either --out, to write questions, or --answers, to read them back.")
    if answers and (questions or about or facts):
        raise click.UsageError("--questions, --about and --facts go with --out.")
    if out and into:
        raise click.UsageError("--into goes with --answers.")
    if out:
        _ask(spec, data, out, questions or _QUESTIONS, about, facts, jobs, as_json)
        return 0
    return _read(into or spec, data, answers, bool(into), as_json)


def _ask(
    spec: Path,
    data: Path | None,
    out: Path,
    most: int,
    about: Sequence[str],
    facts: bool,
    jobs: int | None,
    as_json: bool,
) -> None:
    from bnspec.core.files import keep_apart
    from bnspec.core.names import Names
    from bnspec.elicit.ranking import rank_questions
    from bnspec.elicit.wording import question_text
    from bnspec.elicit.write import check_target, write_questions
    from bnspec.pipeline.build import build_spec
    from bnspec.pipeline.load import load_spec
    from bnspec.report.wording import counted

    loaded = load_spec(spec, data, open_rows=True)
    chosen = sorted(set(map(Names(loaded.plan.variables).variable, about)))
    keep_apart(out, loaded.inputs)
    check_target(out)
    with common.working(jobs) as executor:
        built = build_spec(loaded, executor, explain=False)
        ranked = rank_questions(loaded.plan, built, most, chosen, facts=facts)
    texts = {each.question: question_text(built.model, each.question) for each in ranked}
    if texts:
        write_questions(out, loaded.plan.name, texts, loaded.document.spec.words)
    common.complain((*loaded.warnings, *built.warnings))
    if as_json:
        listed = [
            {"text": texts[r.question], "about": r.question, "gain": r.gain, "stake": r.stake, "relevance": r.relevance}
            for r in ranked
        ]
        common.say_json({"ok": True, "written": [out] * bool(texts), "questions": listed})
    elif texts:
        common.say(f"wrote {counted(len(texts), 'question')} to {out}")
    else:
        common.say("wrote nothing: the spec leaves no question to ask")


def _read(spec: Path, data: Path | None, sheets: Sequence[Path], into: bool, as_json: bool) -> int:
    from bnspec.elicit.answers import lines_for
    from bnspec.elicit.into import add_to_file
    from bnspec.elicit.read import read_answers
    from bnspec.elicit.wording import edges_note, spec_lines
    from bnspec.pipeline.load import load_spec
    from bnspec.report.wording import counted

    loaded = load_spec(spec, data, open_rows=True)
    read = [read_answers(sheet, loaded.document.spec.words) for sheet in dict.fromkeys(sheets)]
    found = lines_for(loaded, [answer for answers, _ in read for answer in answers])
    notes = [*(note for _, warnings in read for note in warnings), *found.diagnostics]
    common.complain(notes)
    if writes := bool(into and found.ok and found.lines):
        paths = dict.fromkeys(line.path for line in found.lines)
        additions = {path: [line.item for line in found.lines if line.path == path] for path in paths}
        add_to_file(spec, loaded.document.sha256, additions)
    if as_json:
        result = {"ok": found.ok, "written": [spec] * writes, "lines": found.lines, "required": found.edges}
        common.say_json(result | {"diagnostics": notes})
    elif writes:
        common.say(f"added {counted(len(found.lines), 'statement')} to {spec}\n{edges_note(found)}".rstrip())
    else:
        common.say(f"added nothing to {spec}" if into else spec_lines(found))
    return 0 if found.ok else common.BAD_INPUT
