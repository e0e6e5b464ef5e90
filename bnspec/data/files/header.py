"""Finds the header below any title, and columns in it by name."""

from collections.abc import Callable, Collection, Sequence

from bnspec.core.diagnostics import Span, did_you_mean, error, listing
from bnspec.core.variable import DEFAULT_MISSING, bound, fold, number, tidy
from bnspec.data.files.batches import DataFile, Subheader
from bnspec.data.files.numbers import Marks, plain
from bnspec.data.files.source import Source

_MOST_TITLE_ROWS = 50
_MOST_SUBHEADERS = 4
_FEWEST_CASES = 4
GAPS = frozenset(map(fold, DEFAULT_MISSING))
_SURVEY_MONKEY = frozenset({"Response", "Open-Ended Response"})
"""They mark its second header, whose other cells are options that come again as answers."""


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int | None:
    """The index of the header among a file's first rows, or None if they are all empty.

    It is the first row that names the most of the `wanted` columns, or else the first that is no title.
    """
    filled = {r: cells for r, row in enumerate(rows) if (cells := [c for c, cell in enumerate(row) if cell.strip()])}
    candidates = list(filled)[:_MOST_TITLE_ROWS]
    if not candidates:
        return None
    folded = set(map(fold, wanted))
    named = {r: len(folded.intersection(map(fold, rows[r]))) for r in candidates}
    width = sorted(len(filled[r]) for r in filled)[len(filled) * 3 // 4]

    def is_title(r: int) -> bool:
        count = len(filled[r])
        if count >= width:
            return False
        if count == 1:
            # `,a` is the header of a table of one column and its row labels.
            return width > 2 or filled[r] == [0]
        return rows[r][0].startswith("#") or 2 * count <= width or r + 1 not in filled

    first = next((r for r in candidates if not is_title(r)), candidates[0])
    if first > candidates[0] and _is_case(rows[first], rows[first + 1 :]):
        # The row above is no title, but a header with names left out.
        first = candidates[candidates.index(first) - 1]
    best = max(candidates, key=named.__getitem__)
    is_better = named[best] > named[first] and (not named[first] or len(filled[first]) < len(filled[best]))
    return best if is_better else first


def _is_case(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether most cells of a row are numbers, or appear again in their column."""
    alike = [
        number(cell) is not None or any(other[c : c + 1] == [cell] for other in below)
        for c, cell in enumerate(row)
        if cell.strip()
    ]
    return 2 * sum(alike) > len(alike)


def below_header(
    rows: Sequence[Sequence[str]], source: Source, place: Callable[[int], Span]
) -> tuple[int, Subheader | None]:
    """How many of the first `rows` below the header to pass over, and what they show if `skip` does not say."""
    if source.skip is not None:
        return source.skip, None
    filled = [r for r, row in enumerate(rows) if any(map(str.strip, row))]
    for r in filled[:_MOST_SUBHEADERS]:
        if any(cell.startswith('{"ImportId":') for cell in rows[r]):  # the last of a Qualtrics export's headers
            return r + 1, Subheader(r + 1, place(filled[0]), True)
    marked = [r for r in filled if _SURVEY_MONKEY.intersection(rows[r])]
    if marked and marked == filled[:1] and not rows[filled[0]][0].strip():
        return 0, Subheader(filled[0] + 1, place(filled[0]), False)
    cases = [rows[r] for r in filled[_MOST_SUBHEADERS:]]
    count = 0
    for k, r in enumerate(filled[:_MOST_SUBHEADERS] if len(cases) >= _FEWEST_CASES else ()):
        if not _is_subheader(rows[r], [rows[later] for later in filled[k + 1 :]], cases):
            break
        count = r + 1
    return 0, Subheader(count, place(filled[0]), False) if count else None


def _is_subheader(row: Sequence[str], below: Sequence[Sequence[str]], cases: Sequence[Sequence[str]]) -> bool:
    """Whether a row has only words that never come again, in columns of numbers or of a few values."""
    words = {c: word for c, cell in enumerate(row) if (word := fold(cell)) not in GAPS}
    if len(row) < 2 or any(map(_is_number, words.values())):
        return False
    odd = []
    # A row of units has a dash where there is none.
    words = {c: word for c, word in words.items() if word.strip("-[]()")} or words
    for c, word in words.items():
        if any(fold(other[c]) == word for other in below if c < len(other)):
            return False
        cells = [cell for other in cases if c < len(other) and (cell := fold(other[c])) not in GAPS]
        is_name = any(map(str.isalpha, word)) or word.strip("[]()") in ("%", "-")
        if cells and is_name and (2 * len({*cells}) <= len(cells) or all(map(_is_number, cells))):
            odd.append(word)
    return len(odd) > 1 or len(odd) == len(words) == 1 or any(word.endswith("?") for word in odd)


def _is_number(text: str) -> bool:
    return plain((bound(text) or ("", text))[1], Marks.POINT) is not None


def header_names(cells: Sequence[str], width: int = 0) -> tuple[str, ...]:
    return (*map(tidy, cells), *[""] * (width - len(cells)))


class Header:
    """Finds a column by its exact name, else ignoring case and stray spaces."""

    def __init__(self, opened: DataFile, wanted: Collection[str]) -> None:
        self.file = opened
        self.wanted = set(map(tidy, wanted))
        self._alike: dict[str, list[int]] = {}
        for c, name in enumerate(opened.names):
            self._alike.setdefault(fold(name), []).append(c)

    def every(self, name: str) -> list[int]:
        alike, names = self._alike.get(fold(name), []), self.file.names
        # With variables `a` and `A`, the column `a` is not also the column of `A`.
        return [c for c in alike if names[c] == tidy(name)] or [c for c in alike if names[c] not in self.wanted]

    def find(self, name: str) -> int | None:
        found = self.every(name)
        if len(found) > 1:
            raise error(
                "repeated-column",
                f"columns {found[0] + 1} and {found[1] + 1} are both named `{name}`",
                self.file.span,
                hint="rename or delete one",
            )
        return found[0] if found else None

    def require(self, name: str, spans: Sequence[Span], otherwise: str = "") -> int:
        """`otherwise` ends the hint where no column has a like name."""
        c = self.find(name)
        if c is None:
            names = [name for name in self.file.names if name]
            raise error(
                "missing-column",
                f"there is no column `{name}` in {self.file.span.file}",
                *spans or [self.file.span],
                hint=did_you_mean(name, set(names) - self.wanted) or f"its columns are {listing(names)}{otherwise}",
            )
        return c
