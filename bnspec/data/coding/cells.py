"""Matches a column's cells to states, or reads them as numbers or counts, and reports those that it cannot."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np
import pyarrow as pa

from bnspec.core.arrays import Bools, Codes, Floats
from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, did_you_mean, error, listing, warning
from bnspec.core.names import far_number
from bnspec.core.scales import affirmative
from bnspec.core.variable import Variable, bound, number
from bnspec.data.cases import binned
from bnspec.data.coded import code_type
from bnspec.data.files.batches import Batch, Categories, Column, DataFile, recoded, strings, to_numpy
from bnspec.data.files.numbers import SAMPLE_ROWS, Marks, in_doubt, plain, shown_marks

MOST_FAULTS = 20
_MOST_IN_COLUMN = 3
MOST_WEIGHT = 10**12
_FEW = 256
_INDEX = re.compile(r"#(\d{1,5})", re.ASCII)
_PLAIN = r"^-?\d+(\.\d+)?([eE][+-]?\d\d?)?$"


class Faults:
    """Gathers errors, so that a user sees many at a time."""

    def __init__(self) -> None:
        self.found: list[Diagnostic] = []

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except BnspecError as failure:
            self.found += failure.diagnostics

    def check(self) -> None:
        if self.found:
            raise BnspecError(*islice(dict.fromkeys(self.found), MOST_FAULTS))


@dataclass
class Unknowns:
    """The values that were no states and were read as gaps, by column."""

    cells: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)

    def add(self, other: "Unknowns") -> None:
        self.cells += other.cells
        for name, texts in other.examples.items():
            self.examples[name] = sorted({*self.examples.get(name, ()), *texts})[:_MOST_IN_COLUMN]

    def warnings(self, *spans: Span) -> list[Diagnostic]:
        return [
            warning(
                "unknown-value",
                f"column `{name}` has no state in {count:,} cell{'s' * (count > 1)}, taken as not known",
                *spans,
                hint=f"such as {', '.join(map(shown, self.examples[name]))}",
            )
            for name, count in sorted(self.cells.items())
        ]


@dataclass(frozen=True)
class Cells:
    """One column of one batch."""

    file: DataFile
    batch: Batch
    c: int
    unknowns: Unknowns | None = None
    """Where to count the values that are no states, if they are gaps and not errors."""
    parsed: dict[tuple[str, ...], Floats] = field(default_factory=dict, compare=False)
    """What `plain_numbers` found, by the markers of missing cells."""

    @property
    def column(self) -> Column:
        return self.batch.columns[self.c]

    @property
    def name(self) -> str:
        return self.file.names[self.c]

    @cached_property
    def categories(self) -> Categories:
        return self.file.categories(self.c)

    @cached_property
    def marks(self) -> Marks:
        """The file judges by its first rows. If this batch shows otherwise, the marks are in doubt."""
        if self.column.typed:
            return Marks.POINT
        if self.file.decimal:
            return Marks(self.file.decimal)
        marks = self.file.marks(self.c)
        other = Marks.POINT if marks is Marks.COMMA else Marks.COMMA
        if other.value.encode() not in bytes(self.column.values.buffers()[2] or b""):
            return marks
        texts = [text for text in self.column.texts if text and other in text]
        return Marks.UNKNOWN if other in shown_marks(texts) else marks

    @cached_property
    def guess(self) -> tuple[str, Span] | None:
        """The first cell such as 1.234, if nothing in the file shows that its point is the decimal mark."""
        if self.column.typed or b"." not in bytes(self.column.values.buffers()[2] or b""):
            return None
        texts = [text or "" for text in self.column.values[:SAMPLE_ROWS].to_pylist()]
        doubtful = np.zeros(len(self.column.values), np.bool_)
        doubtful[: len(texts)] = ["." in text and in_doubt(text, Marks.UNKNOWN) for text in texts]
        if not doubtful.any() or self.marks is not Marks.PLAIN or shown_marks(texts):
            return None
        rows = np.flatnonzero(doubtful.take(self.column.indices))[:1].tolist()
        return next(((self.column.text(row), self.batch.place(row, self.c)) for row in rows), None)

    def plain(self, text: str) -> str | None:
        """The number in a cell. The file is searched for its decimal mark only when that matters."""
        return plain(text, self.marks if in_doubt(text, Marks.UNKNOWN) else Marks.PLAIN)

    def censored(self, text: str) -> tuple[str, str] | None:
        """The sign and the number of a cell such as `<0,5`."""
        found = bound(text)
        return (found[0], limit) if found and (limit := self.plain(found[1])) else None

    def in_doubt(self, text: str) -> bool:
        text = (bound(text) or ("", text))[1]
        return in_doubt(text, Marks.UNKNOWN) and in_doubt(text, self.marks)

    def first(self, i: int) -> Span:
        """Where the column's `i`th value first appears."""
        return self.batch.place(int((self.column.indices == i).argmax()), self.c)

    def refuse(self, bad: Bools, complain: Callable[[str, Span], BnspecError]) -> None:
        """Raises for the first rows that use the `bad` ones among the column's values, if any row does."""
        if not bad.any():
            return
        rows = np.flatnonzero(bad.take(self.column.indices))
        firsts = np.sort(rows[np.unique(self.column.indices[rows], return_index=True)[1]])
        faults: list[Diagnostic] = []
        for row in firsts[:_MOST_IN_COLUMN].tolist():
            text, span = self.column.text(row), self.batch.place(row, self.c)
            faults += (doubt(text, self.name, span) if self.in_doubt(text) else complain(text, span)).diagnostics
        if faults:
            raise BnspecError(*faults)

    def refuse_unknown(self, bad: Bools, complain: Callable[[str, Span], BnspecError]) -> None:
        """As `refuse`, unless such values are gaps. A number in doubt is a value, so it never is one."""
        if self.unknowns is not None and bad.any():
            texts = np.array(self.column.texts, object)
            doubtful = bad.copy()
            doubtful[bad] = list(map(self.in_doubt, texts[bad]))
            if count := int(bad.take(self.column.indices).sum()):
                examples = texts[bad & self.column.used()].tolist()
                self.unknowns.add(Unknowns(Counter({self.name: count}), {self.name: examples}))
            bad = doubtful
        self.refuse(bad, complain)


def doubt(text: str, name: str, span: Span) -> BnspecError:
    text = text.strip()
    return error(
        "ambiguous-number",
        f"`{text}` in column `{name}` may be {text.replace(',', '.')} or {text.replace(',', '').replace('.', '')}",
        span,
        hint='say which mark is the decimal one, with `decimal: "."` or `decimal: ","` under `data`',
    )


def guessed(cells: Cells) -> Diagnostic | None:
    """The warning for a column that has no cuts or states to bear out a decimal point."""
    if not cells.guess:
        return None
    (found,) = doubt(cells.guess[0], cells.name, cells.guess[1]).diagnostics
    return replace(found, severity="warning", message=f"{found.message}, and is read as the former")


def shown(text: str) -> str:
    """A cell for a message."""
    text = "".join(c if c.isprintable() else " " for c in text[:61])
    return f"`{text[:60]}{'...' * (len(text) > 60)}`" if text.strip() else "an empty cell"


def codes(cells: Cells, variable: Variable) -> Codes:
    """The codes of a variable whose states, and cuts if it has any, are known."""
    if variable.cuts:
        # With a decimal point no such cell could reach a cut in the thousands.
        if max(map(abs, variable.cuts)) >= 1000 and cells.guess:
            raise doubt(cells.guess[0], cells.name, cells.guess[1])
        values = plain_numbers(cells, variable.missing)
        table = np.where(_outside(values, variable), -1, binned(values, variable))
        others = np.flatnonzero(np.isnan(values))
        table[others] = [code_of(cells, variable, cells.column.values[i].as_py()) for i in others.tolist()]
    else:
        table = np.array([code_of(cells, variable, text) for text in cells.column.texts], np.int64)

    def complain(text: str, span: Span) -> BnspecError:
        if variable.cuts:
            return _no_bin(cells, variable, text, span)
        known = [*variable.states, *(spelling for spellings in variable.spellings for spelling in spellings)]
        advice = (
            f'Netica numbers them from `#0` in its own order, so spell each, as in `states: {{STATE: ["{text}"], ...}}`'
            if text[:1] == "#" and text[1:].isdecimal()
            else "list a marker of unknown values under `missing`, "
            "or set `unknown` to `missing` to read every such value as a gap"
        )
        # A number among numbers is a new value, such as a later year, and no misspelling.
        is_new = variable.size > 2 and None not in map(number, (text, *variable.states))
        advice = "to take other numbers, give it `cuts` in their place; otherwise " * is_new + advice
        return error(
            "unknown-value",
            f"{shown(text)} in column `{cells.name}` is not a state of `{variable.name}`",
            span.saying("" if is_new else did_you_mean(text.strip(), known)),
            hint=f"its states are {listing(variable.states)}; {advice}",
        )

    cells.refuse_unknown(table < 0, complain)
    table[table < 0] = variable.size
    return recoded(cells.column.indices, table.astype(code_type([variable])))


def code_of(cells: Cells, variable: Variable, text: str | None) -> int:
    """-1 for a cell that names no state."""
    if text is None:
        return variable.size
    code = None if variable.cuts and number(text) is not None else variable.named(text)
    if code is None and text == "#N/A":  # a spreadsheet's spelling
        return code_of(cells, variable, "N/A")
    if code is None and cells.file.has_indices and (index := _INDEX.fullmatch(text)):
        code = variable.at_index(int(index[1]))
    if code is None and text in ("true", "false") and cells.column.typed and variable.size == 2:
        yes = affirmative(variable.states)
        code = yes if yes is None or text == "true" else 1 - yes
    if code is None and (spelled := cells.plain(text)) is not None:
        code = variable.code(spelled)
    if code is None and variable.cuts and (censored := cells.censored(text)):
        code = variable.code("".join(censored))
    if code is None and (stored := cells.categories.codes.get(text)) is not None:
        code = variable.code(stored)
    return -1 if code is None else code


def numbers(cells: Cells, variable: Variable) -> Floats:
    """The values of a variable that is yet to be cut, NaN where they are missing."""
    values = plain_numbers(cells, variable.missing)
    markers = Variable(variable.name, (), missing=variable.missing)
    for i in np.flatnonzero(np.isnan(values)).tolist():
        text = cells.column.values[i].as_py()
        if code_of(cells, markers, text) < 0:
            values[i] = float(cells.plain(text) or cells.plain(cells.categories.codes.get(text, "")) or math.inf)
    complain = partial(_no_bin, cells, variable)
    bad = np.isinf(values) | _outside(values, variable)
    if cells.unknowns is not None and bad.any():
        # To drop every value below a limit of detection would move the quantiles.
        cells.refuse(np.array([bool(text and cells.censored(text)) for text in cells.column.texts]) & bad, complain)
    cells.refuse_unknown(bad, complain)
    return np.where(bad, np.nan, values).take(cells.column.indices)


def cut_numbers(cells: Cells, variable: Variable) -> Floats:
    """The values behind the `codes` of a variable with cuts. NaN where a cell holds no number."""
    values = plain_numbers(cells, variable.missing)
    for i in np.flatnonzero(np.isnan(values)).tolist():
        if text := cells.column.values[i].as_py():
            values[i] = float(cells.plain(text) or cells.plain(cells.categories.codes.get(text, "")) or math.nan)
    return values.take(cells.column.indices)


def far_rows(cells: Cells, variable: Variable, coded: Codes) -> Bools:
    """Those whose number is far outside the cases. If most are, the column is in another unit, which is an error."""
    known = coded < variable.size
    far: Bools = known & variable.is_far(cut_numbers(cells, variable))
    if cells.unknowns is None and far.sum() > max(known.sum() / 2, 2):
        row = int(far.argmax())
        what = f"most of column `{cells.name}`, such as {shown(cells.column.text(row))},"
        raise far_number(what, variable, cells.batch.place(row, cells.c))
    return far


def _outside(values: Floats, variable: Variable) -> Bools:
    low, high = variable.limits
    return (values < low) | (values > high)


def plain_numbers(cells: Cells, missing: Sequence[str]) -> Floats:
    """The column's values that are surely numbers and no markers, in bulk. The rest, NaN here, need a closer look."""
    if (markers := tuple(missing)) not in cells.parsed:
        cells.parsed[markers] = _parsed(cells, markers)
    return cells.parsed[markers].copy()


def _parsed(cells: Cells, missing: Sequence[str]) -> Floats:
    texts = cells.column.values
    if len(texts) <= _FEW:
        return np.full(len(texts), np.nan)
    import pyarrow.compute as pc

    if cells.marks is Marks.COMMA:
        # A point groups thousands here, so it must not reach the parser.
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "_"), ",", ".")
    elif cells.marks is Marks.UNKNOWN:
        texts = _without(texts, pc.match_substring_regex(texts, r"\.\d\d\d\s*$"))
    texts = _without(texts, pc.is_in(texts, strings(missing).cast(texts.type)))
    try:
        floats = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        texts = pc.utf8_trim_whitespace(texts)
        floats = _without(texts, pc.invert(pc.match_substring_regex(texts, _PLAIN))).cast(pa.float64())
    values = to_numpy(floats, np.float64)
    markers = [float(value) for value in map(number, missing) if value is not None]
    known = to_numpy(floats.is_valid().cast(pa.uint8()), np.bool_) & np.isfinite(values) & ~np.isin(values, markers)
    return np.where(known, values, np.nan)


def _without(texts: pa.Array, dropped: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    return pc.if_else(dropped, pa.nulls(len(texts)), texts) if dropped.true_count else texts


def _no_bin(cells: Cells, variable: Variable, text: str, span: Span) -> BnspecError:
    """Why a cell of a numeric column falls in no bin."""
    cell, (low, high) = f"{shown(text)} in column `{cells.name}`", variable.limits
    sign, spelled = cells.censored(text) or ("", cells.plain(cells.categories.codes.get(text, text)) or "")
    if not spelled or math.isinf(float(spelled)):
        hint = "a column with `cuts` or `bins` holds bare numbers; list a marker of unknown values under `missing`"
        return error("not-a-number", f"{cell} is not a number", span, hint=hint)
    if not sign or (float(spelled) <= low if "<" in sign else float(spelled) >= high):
        message = f"{cell} is outside the range of `{variable.name}`, {low:.12g} to {high:.12g}"
        hint = f"correct it, widen `range`, or add `missing: [{text.strip()}]` if it means not known"
        return error("out-of-range", message, span, hint=hint)
    if not variable.cuts:
        hint = f"give `{variable.name}` cuts in place of `bins`, as in `cuts: [{spelled}]`"
        return error("straddles-cut", f"{cell} is a bound, so equal bins cannot be found", span, hint=hint)
    cut = variable.cuts[0 if "<" in sign else -1]
    hint = f"move that cut {'above' if '<' in sign else 'below'} every such value, or list it under `missing`"
    return error("straddles-cut", f"{cell} may lie on either side of the cut at {cut:.12g}", span, hint=hint)
