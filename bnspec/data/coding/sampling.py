"""Reads the columns that say how the rows were sampled: their weights and their groups."""

import math
import re
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.diagnostics import BnspecError, Span, error
from bnspec.core.quoting import scalar
from bnspec.core.variable import fold
from bnspec.data.cases import Cases
from bnspec.data.coding.cells import MOST_WEIGHT, Cells, plain_numbers, shown

FEWEST_CASES = 30
"""Fewer rows than this are as likely to be a table with its empty cells left out."""
RARE_CHANCE = 0.01
"""Of no two separate cases being alike. Below it, rows that all differ are a table of counts."""
_POINT_ZERO = re.compile(r"^(-?\d+)\.0$")
Labels = tuple[list[str], Ints]
"""A batch's groups, and each row's place among them."""


def row_weights(cells: Cells, *, whole: bool) -> Floats:
    values = plain_numbers(cells, ())
    for i in np.flatnonzero(np.isnan(values)).tolist():
        values[i] = float(cells.plain(cells.column.values[i].as_py() or "") or -1)
    bad = (values < 0) | ~np.isfinite(values)
    what, hint = "a survey weight", "a survey weight is a number, 0 or more; a row of weight 0 is left out"
    if whole:
        bad |= (values > MOST_WEIGHT) | (values != np.floor(values))
        what = "a count of cases"
        hint = f"a count is a whole number from 0 to {MOST_WEIGHT:,}; for survey weights, write "
        hint += f"`{weight_line(cells.name, 'survey')}`"
    cells.refuse(
        bad,
        lambda text, span: error(
            "bad-weight", f"{shown(text)} in column `{cells.name}` is not {what}", span, hint=hint
        ),
    )
    return np.where(bad, 0, values).take(cells.column.indices)


def group_labels(cells: Cells, weights: Floats | None, training: Collection[str], missing: Sequence[str]) -> Labels:
    """If these are test cases, `training` has the groups that they must not be in.

    Two spellings of one label, such as `7` and `7.0`, would let a group lie on both sides of a split.
    """
    labels = [_POINT_ZERO.sub(r"\1", fold(text or "")) for text in cells.column.texts]
    indices, gaps = cells.column.indices, {"", *map(fold, missing)}
    used = np.bincount(indices, weights, len(labels)) > 0
    hint = "give every row a group, even one that stands alone; no label may be one of the markers in `data.missing`"
    cells.refuse(
        used & np.array([label in gaps for label in labels], np.bool_),
        lambda _, span: error("bad-group", f"this row has no group in column `{cells.name}`", span, hint=hint),
    )
    cells.refuse(used & np.array([label in training for label in labels], np.bool_), _shared_group)
    return labels, indices.astype(np.int64)


def _shared_group(text: str, span: Span) -> BnspecError:
    hint = "keep its rows on one side, or the metrics will flatter the model; two groups need two labels"
    return error("bad-group", f"the group {shown(text)} is in both the training and the test data", span, hint=hint)


def group_numbers(parts: Sequence[Labels], kept: Floats | None) -> tuple[Ints, frozenset[str]]:
    """Each row's group, numbered in the order of the labels, and those labels. Rows of weight 0 bear on neither."""
    numbers = {label: n for n, label in enumerate(sorted({label for labels, _ in parts for label in labels}))}
    groups = np.concatenate([np.array([numbers[label] for label in labels], np.int64)[at] for labels, at in parts])
    used = np.bincount(groups, kept) > 0
    return np.maximum(np.cumsum(used) - 1, 0)[groups], frozenset(compress(numbers, used.tolist()))


def weight_line(column: str, kind: str) -> str:
    return f"weight: {{column: {scalar(column)}, kind: {kind}}}"


def chance_of_no_ties(rows: int, combinations: int) -> float:
    """The birthday problem. Cases are least likely to tie when every combination is as likely as any other."""
    return math.exp(-rows * (rows - 1) / (2 * combinations))


def is_table(cases: Cases, weights: Floats, *, is_named: bool) -> bool:
    """Whether rows with these weights look like a table of counts: no two alike, and that not by chance.

    Among a few rows chance proves nothing, so there it decides that the column `is_named` as counts are.
    """
    if weights.max() == 1:  # either kind gives the same
        return True
    if cases.design or len(cases.weights) < np.count_nonzero(weights):
        return False
    if is_named and len(weights) < FEWEST_CASES:
        return True
    seen = (cases.numbers.get(v, column) for v, column in enumerate(cases.codes))
    combinations = math.prod(len(np.unique(column)) for column in seen)
    return 2 * len(weights) >= combinations or chance_of_no_ties(len(weights), combinations) < RARE_CHANCE


def which_kind(column: str, *spans: Span) -> BnspecError:
    hint = (
        "write one of these under `data`:"
        f"\n       {weight_line(column, 'count')}  # if each row stands for so many observed cases"
        f"\n       {weight_line(column, 'survey')}  # if each row is one case, weighted to stand for a population"
    )
    return error("weight-kind", f"does `{column}` hold counts of cases, or survey weights?", *spans, hint=hint)
