"""Predicts variables for each row of a table, a batch at a time and in the table's order."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from bnspec.core.arrays import Codes, Floats
from bnspec.core.diagnostics import BnspecError, Diagnostic, error, listing, nearest, warning
from bnspec.core.model import Model
from bnspec.core.names import FAR_HINT, name_words
from bnspec.core.scales import states_of_interest
from bnspec.core.variable import Variable
from bnspec.data.coded import code_type
from bnspec.data.coding.cells import MOST_FAULTS, Unknowns
from bnspec.data.coding.rows import CodedBatch, read_rows, unused_columns
from bnspec.data.files.batches import from_numpy, strings
from bnspec.data.files.write import labelled
from bnspec.inference.decisions.following import predict_following
from bnspec.inference.evidence import weights_of_evidence
from bnspec.inference.guesses import HINT, MUCH
from bnspec.inference.query import Query, likeliest
from bnspec.inference.row_intervals import row_intervals
from bnspec.inference.unidentified import refuse_unidentified

if TYPE_CHECKING:
    from bnspec.data.files.source import Source
    from bnspec.inference.answers import Posterior


_MOST_FINDINGS = 3
_PREDICTED = re.compile(r"P\(.+=.*\)(_lower|_upper)?|.+_(predicted|impossible|explained)")
"""The columns that an earlier prediction has added."""


def absent_variables(rows: CodedBatch, sought: Sequence[Variable], every: Sequence[Variable]) -> list[str]:
    """Those that have no column. It is an error if a column that nothing reads looks like one of them, renamed."""
    absent = [variable for v, variable in enumerate(sought) if v not in rows.columns]
    unused = [name for name in unused_columns(rows.file, every) if not _PREDICTED.fullmatch(name)] if absent else []
    columns, faults = {name_words(name): name for name in unused}, list[Diagnostic]()
    for variable in absent if columns else ():
        names = [name_words(name) for name in (variable.heading, variable.name, variable.label) if name]
        near = (nearest(name, columns) for name in names)
        within = (words for words in columns for name in names if f" {name} " in f" {words} ")
        if (found := next(filter(None, chain(near, within)), None)) and len(faults) < MOST_FAULTS:
            message = f"the data have no column `{variable.heading}`, and nothing reads their column `{columns[found]}`"
            hint = f"if they are the same, rename it to `{variable.heading}`; if not, drop it, or name the evidence"
            faults += error("missing-column", message, rows.file.span, hint=f"{hint} with `given`").diagnostics
    if faults:
        raise BnspecError(*faults)
    return [variable.name for variable in absent]


def absence(names: Sequence[str]) -> Diagnostic:
    message = f"the data have no column for {listing(names)}: taken as not known"
    return warning("missing-column", message, hint="name the evidence with `given`")


Figures = dict[str, Floats]
"""`probability`, and with intervals `lower` and `upper`: a column a state. An impossible row is all zeros."""


@dataclass
class Predictor:
    """It keeps count of the rows that have gone through it."""

    model: Model
    targets: Sequence[int]
    """None of them is evidence for another."""
    given: Sequence[int] | None
    """The evidence. None stands for every other variable that has a column."""
    unsure: Posterior | None = None
    """Set for intervals."""
    seed: int = 0
    rows: int = 0
    impossible: int = 0
    guessed: list[int] = field(default_factory=list)
    """The rows, from 0, whose answer rests on what no case shows."""
    far: dict[str, list[int]] = field(default_factory=dict)
    """By variable, the rows in which its number was far outside the cases, and was taken as not known."""
    absent: Sequence[str] = ()
    """The variables that were looked for, and have no column."""
    unknowns: Unknowns = field(default_factory=Unknowns)

    def posteriors(self, source: Source) -> Iterator[tuple[CodedBatch, Codes, dict[int, Figures]]]:
        """Each batch, its evidence on all the model's variables, and what that says of each target."""
        variables = self.model.variables
        others = [v for v, variable in enumerate(variables) if v not in self.targets and not variable.hidden]
        if both := [v for v in self.targets if v in (self.given or ())]:
            raise error("bad-argument", f"`{variables[both[0]].name}` is both the target and evidence")
        # Only the evidence is read, so nothing in another column can get in the way.
        wanted = others if self.given is None else sorted(set(self.given))
        sizes = np.array([variable.size for variable in variables], code_type(variables))
        sought, file = [variables[v] for v in wanted], None
        for rows in read_rows(replace(source, keep_empty=True), sought):
            if rows.file is not file:
                self.absent, file = absent_variables(rows, sought, variables), rows.file
            self.unknowns.add(rows.unknowns)
            for k, far in rows.far.items():
                self.far.setdefault(sought[k].name, []).extend((self.rows + np.flatnonzero(far)).tolist())
            if self.absent and (self.given or not rows.present):
                message = f"the data have no column for {listing(self.absent)}"
                raise error("missing-column", message, hint=f"their columns are {listing(rows.cells.schema.names)}")
            codes = sizes[:, None].repeat(rows.codes.shape[1], axis=1)
            codes[wanted] = rows.codes
            present, guessed = [wanted[k] for k in sorted(rows.columns)], np.zeros((len(self.targets), codes.shape[1]))
            found = {v: self._figures(v, codes, present, own) for v, own in zip(self.targets, guessed, strict=True)}
            self.guessed += (self.rows + np.flatnonzero(guessed.max(axis=0) >= MUCH)).tolist()
            self.rows += codes.shape[1]
            self.impossible += int((~found[self.targets[0]]["probability"].any(axis=1)).sum())
            yield rows, codes, found

    def _figures(self, target: int, codes: Codes, present: Sequence[int], guessed: Floats) -> Figures:
        if self.model.support.unidentified:
            known = (v for v in present if (codes[v] < self.model.variables[v].size).any())
            refuse_unidentified(self.model, [Query("", ((target, ()),), tuple((v, ()) for v in known), ())])
        figures = {"probability": predict_following(self.model, target, codes, guessed=guessed)}
        if self.unsure:
            asked = Query("", ((target, ()),), tuple((v, ()) for v in present), (), (target,))
            figures |= row_intervals(self.model, self.unsure, asked, codes, figures["probability"], self.seed)
        return figures

    def table(self, source: Source, *, explain: bool = False) -> Iterator[pa.RecordBatch]:
        """Each row as it was, then each target's posterior, its likeliest state, and whether the row is impossible."""
        for rows, codes, found in self.posteriors(source):
            added = {name: cells for v in found for name, cells in self._columns(v, found[v], codes, explain)}
            names = rows.cells.schema.names
            if taken := [name for name in added if name in names]:
                raise error("repeated-column", f"the data already have {listing(taken)}", hint="rename or delete them")
            yield pa.RecordBatch.from_arrays([*rows.cells.columns, *added.values()], [*names, *added])

    def _columns(self, v: int, figures: Figures, codes: Codes, explain: bool) -> Iterator[tuple[str, pa.Array]]:
        target, posteriors = self.model.variables[v], figures["probability"]
        for k, state in enumerate(target.states):
            for figure, values in figures.items():
                yield f"P({target.name}={state})" + f"_{figure}" * (figure != "probability"), from_numpy(values[:, k])
        impossible, best = ~posteriors.any(axis=1), likeliest(posteriors).argmax(axis=1)
        yield f"{target.name}_predicted", labelled([target], np.where(impossible, target.size, best)[None]).column(0)
        yield f"{target.name}_impossible", from_numpy(np.array(impossible, np.int32)).cast(pa.bool_())
        if explain:
            # Of two states it is always the same one, so that a sign means the same in every row.
            states = np.full_like(best, states_of_interest(target)[0]) if target.size == 2 else best
            weights = weights_of_evidence(self.model, v, codes, posteriors, states)
            texts = zip(states.tolist(), _weightiest(self.model.variables, codes, weights), strict=True)
            heads = [f"for {target.name}={caption}: " for caption in target.captions]
            yield f"{target.name}_explained", strings([text and heads[k] + text for k, text in texts])

    @property
    def warnings(self) -> list[Diagnostic]:
        found = [*([absence(self.absent)] if self.absent else []), *self.unknowns.warnings()]
        for name, rows in self.far.items():
            message = f"`{name}` is far outside the cases in {len(rows):,} of the {self.rows:,} rows ({_first(rows)})"
            found.append(warning("out-of-range", f"{message}, and is taken there as not known", hint=FAR_HINT))
        if rows := self.guessed:
            message = f"{len(rows):,} of the {self.rows:,} predictions rest on what no case shows ({_first(rows)})"
            found.append(warning("no-cases", message, hint=HINT))
        if self.impossible:
            message = f"the model rules out the evidence of {self.impossible:,} of the {self.rows:,} rows"
            hint = f"they are marked in `{self.model.variables[self.targets[0]].name}_impossible`"
            found.append(warning("impossible-evidence", message, hint=hint))
        return found


def _first(rows: Sequence[int]) -> str:
    return "row " + ", ".join(f"{row + 1:,}" for row in rows[:5]) + ", ..." * (len(rows) > 5)


def _weightiest(variables: Sequence[Variable], codes: Codes, weights: Floats) -> list[str]:
    """For each row, the findings that weigh most, for or against."""
    order = np.argsort(-abs(weights), axis=1, kind="stable")[:, :_MOST_FINDINGS]
    picked = (np.take_along_axis(values, order, axis=1).tolist() for values in (codes.T, weights))
    return [
        "; ".join(
            f"{variables[v].name}={variables[v].captions[code]}: {weight:+.2f}"
            for v, code, weight in zip(*row, strict=True)
            if abs(weight) >= 0.005
        )
        for row in zip(order.tolist(), *picked, strict=True)
    ]
