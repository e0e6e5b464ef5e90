"""Puts a network together from what a reader finds, and checks what every format must meet."""

import itertools
import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, did_you_mean, error, listing, warning
from bnspec.core.diagram import MAX_UTILITY, Utility, placeholder
from bnspec.core.graph import Edge, from_edges
from bnspec.core.tables import MAX_TABLE_CELLS, configurations, reorder, row_names, select_rows, table_shape
from bnspec.core.variable import MAX_STATES, Variable, fold
from bnspec.formats.network_file import NetworkFile, NoisyMax
from bnspec.formats.numbers import Numbers, is_number, rounded
from bnspec.formats.text import FileText

MAX_CELLS = 5 * MAX_TABLE_CELLS
MAX_EDGES = MAX_ALL_STATES = 1_000_000
_MOST_MISTAKES = 100
"""Besides nodes of a kind that we cannot take, which are all reported."""
_LIMITS = ("too-large", "too-many-states", "table-too-large")
_EXACT = 1e-11
"""A row this near one stays as it is, so that reading and writing a file again changes no digit."""


@dataclass(frozen=True, slots=True)
class TableHead:
    """A variable with its parents in the file's order."""

    child: int
    parents: tuple[int, ...]
    span: Span


def not_discrete(name: str, kind: str, span: Span, hint: str = "") -> BnspecError:
    return error(
        "not-discrete",
        f"`{name}` is {kind}, so this is not a discrete Bayesian network",
        span,
        hint=hint or "remove it, or make it a discrete chance node, in the program that wrote the file",
    )


class Builder:
    def __init__(self, source: FileText, *, any_sum: bool = False) -> None:
        """With `any_sum`, the format's rows are weights, and need not sum to one."""
        self.source, self._any_sum = source, any_sum
        self.falling: set[str] = set()
        """The variables whose intervals the file lists from high to low. They are turned round at the end."""
        self.noisy_max: dict[int, NoisyMax] = {}
        self.variables: list[Variable] = []
        self.index: dict[str, int] = {}
        self.warnings: list[Diagnostic] = []
        self._spans: list[Span] = []
        self._codes: list[dict[str, int]] = []
        self._edges: dict[Edge, Span] = {}
        self._families: dict[int, Span] = {}
        self._spellings: dict[str, str] = {}
        self._shapes: dict[int, tuple[int, int]] = {}
        self._tables: dict[int, Floats] = {}
        self._unread: dict[str, dict[str, Span]] = {}
        self._doubts: dict[str, dict[str, Span]] = {}
        self._cells = self._pairs = self._states = self._mistakes = 0
        self._experience: dict[int, Floats] = {}
        self._errors: dict[Diagnostic, None] = {}
        self._refused: set[str] = set()
        self.utilities: dict[int, Utility | None] = {}
        """Until the end they are the last variables, with one state each. None has no numbers yet."""

    @contextmanager
    def trying(self, declaring: str = "") -> Iterator[None]:
        """Notes a mistake in one node and goes on. Later mentions of a variable that failed get no second error."""
        try:
            yield
        except BnspecError as failure:
            self._errors |= dict.fromkeys(failure.diagnostics)
            self._mistakes += sum(found.code != "not-discrete" for found in failure.diagnostics)
            if declaring:
                self._refused.add(declaring)
            if self._mistakes >= _MOST_MISTAKES or any(found.code in _LIMITS for found in failure.diagnostics):
                self.stop_if_refused()

    def stop_if_refused(self) -> None:
        if self._errors:
            raise BnspecError(*sorted(self._errors, key=lambda found: [span.line for span in found.spans])) from None

    def declare(self, variable: Variable, span: Span) -> int:
        name = variable.name
        if not name.strip():
            raise error("bad-network", "a variable has no name", span)
        if name in self.index:
            raise error("repeated-variable", f"`{name}` is declared twice", self._spans[self.index[name]], span)
        if variable.size > MAX_STATES:
            raise error("too-many-states", f"`{name}` has {variable.size:,} states; the limit is {MAX_STATES:,}", span)
        self._states += variable.size
        if self._states > MAX_ALL_STATES:
            raise error("too-many-states", f"the file has more than {MAX_ALL_STATES:,} states, the limit", span)
        if "" in variable.states:
            raise error("bad-network", f"a state of `{name}` has no name", span)
        if len(set(variable.states)) < variable.size:
            raise error("repeated-state", f"`{name}` has the state `{_repeated(variable.states)}` twice", span)
        self.index[name] = len(self.variables)
        self.variables.append(variable)
        self._spans.append(span)
        self._codes.append({state: code for code, state in enumerate(variable.states)})
        return self.index[name]

    def declare_utility(self, variable: Variable, span: Span) -> None:
        """Call it once every variable is declared."""
        self.utilities[self.declare(replace(variable, states=("worth",)), span)] = None

    def worth(self, family: TableHead, values: Floats, span: Span) -> None:
        """A utility's numbers, in the order of a table's rows."""
        node = self.variables[family.child]
        if not (np.abs(values) <= MAX_UTILITY).all():
            raise error("bad-utility", f"the numbers of `{node.name}` must lie within ±{MAX_UTILITY:g}", span)
        values, parents = self._in_order(family, values[:, None])[:, 0], tuple(sorted(family.parents))
        self.utilities[family.child] = Utility(node.name, parents, values, node.label, node.description, node.position)

    def listed_worth(self, family: TableHead, numbers: Numbers) -> None:
        self.worth(family, numbers.values(self.shape(family)[0], self.title(family)), numbers.span())

    def find(self, name: str, span: Span) -> int:
        if name in self._refused:
            raise BnspecError
        name = name if name in self.index else unicodedata.normalize("NFC", name)
        if name not in self.index:
            raise error("unknown-variable", f"there is no variable `{name}`", span, hint=did_you_mean(name, self.index))
        return self.index[name]

    def node(self, name: str, span: Span) -> int:
        """In a graph alone, a node is declared by its first mention, so a slip in typing would make a second."""
        name = unicodedata.normalize("NFC", name)
        first = self._spellings.setdefault(fold(unicodedata.normalize("NFKC", name)).rstrip("."), name)
        if first != name and name not in self.index:
            self.warnings.append(warning("read-in-doubt", f"took `{first}` and `{name}` for two variables", span))
        return self.index[name] if name in self.index else self.declare(Variable(name, ()), span)

    def edge(self, parent: int, child: int, span: Span) -> None:
        self._edges.setdefault((parent, child), span)

    def arrow(self, left: Sequence[int], arrow: str, right: Sequence[int], span: Span) -> None:
        """An edge for each pair, so one short line can stand for very many."""
        self._pairs += len(left) * len(right)
        if self._pairs > MAX_EDGES:
            raise error("too-large", f"the file has more than {MAX_EDGES:,} edges, the limit", span)
        for a, b in itertools.product(left, right):
            if arrow in ("->", "-->", "→"):
                self.edge(a, b, span)
            elif arrow in ("<-", "<--", "←"):
                self.edge(b, a, span)
            else:
                message = f"`{self.variables[a].name} {arrow} {self.variables[b].name}` has no single direction"
                raise error("undirected-edge", message, span, hint="give it one, or add a common cause as a variable")

    def family(self, name: str, parents: Sequence[str], span: Span) -> TableHead:
        child = self.find(name, span)
        if child in self._families:
            raise error("bad-network", f"`{name}` has its parents or table given twice", self._families[child], span)
        self._families[child] = span
        family = TableHead(child, tuple(self.find(parent, span) for parent in parents), span)
        if len(set(family.parents)) < len(parents):
            twice = _repeated([self.variables[p].name for p in family.parents])
            raise error("bad-network", f"`{name}` has the parent `{twice}` twice", span)
        if fed := [self.variables[p].name for p in family.parents if p in self.utilities]:
            raise error(
                "bad-utility", f"`{name}` depends on the utility `{fed[0]}`", span, hint="utilities only add up"
            )
        for parent in family.parents if child not in self.utilities else ():
            self.edge(parent, child, span)
        return family

    def as_agrum_wrote(self, family: TableHead) -> TableHead:
        """For a table in which the first parent runs fastest, against the format's own rule."""
        if len(family.parents) > 1:
            self.doubt("took the file for one of aGrUM's, whose rows have the first parent running fastest", family)
        return TableHead(family.child, family.parents[::-1], family.span)

    def shape(self, family: TableHead) -> tuple[int, int]:
        """Call it before allocating a table: it refuses one past the limits."""
        if family.child not in self._shapes:
            for v in (family.child, *family.parents):
                if not self.variables[v].states:
                    raise error("bad-network", f"`{self.variables[v].name}` has no states", self._spans[v])
            self._shapes[family.child] = table_shape(self.variables, family.child, family.parents, family.span)
            self._cells += math.prod(self._shapes[family.child])
            if self._cells > MAX_CELLS:
                raise error("table-too-large", f"the tables hold more than {MAX_CELLS:,} cells, the limit", family.span)
        return self._shapes[family.child]

    def reserve(self, families: Iterable[TableHead]) -> None:
        """Checks the limits before any table is made, for formats in which a line can stand for a huge one."""
        for family in families:
            with self.trying():
                self.shape(family)

    def title(self, family: TableHead) -> str:
        return f"the table of `{self.variables[family.child].name}`"

    def given(self, family: TableHead, row: int) -> str:
        """The words that tell a row from the others in a message."""
        states = row_names(self.variables, family.parents, row).items()
        return f" given {listing(map('='.join, states))}" if states else ""

    def match_rows(
        self, family: TableHead, keys: Sequence[tuple[str, ...]], place: Callable[[int], Span], *, rest: bool = False
    ) -> Ints:
        """For each row of the table, the key that names its parents' states. With `rest`, len(keys) if none does."""
        if len(keys) == self.shape(family)[0]:
            indices = dict(zip(keys, itertools.count()))
            with suppress(KeyError):  # The slower loop below then says what is wrong.
                return np.array([indices[key] for key in configurations(self.variables, family.parents)])
        chosen = np.full(self.shape(family)[0], len(keys))
        codes = [self._codes[p] for p in family.parents]
        for index, key in enumerate(keys):
            if len(key) != len(codes):
                message = f"a row of {self.title(family)} names {len(key)} states, for {len(codes)} parents"
                raise error("bad-table", message, place(index))
            row = 0
            for parent, code, state in zip(family.parents, codes, key, strict=True):
                if state not in code:
                    self._no_state(parent, state, place(index))
                row = row * len(code) + code[state]
            if chosen[row] < index:
                message = f"{self.title(family)} has two rows{self.given(family, row)}"
                raise error("bad-table", message, place(int(chosen[row])), place(index))
            chosen[row] = index
        if len(keys) < len(chosen) and not rest:
            message = f"{self.title(family)} has no row{self.given(family, int(chosen.argmax()))}"
            raise error("bad-table", message, family.span)
        return chosen

    def listed(self, family: TableHead, numbers: Numbers) -> None:
        """A table in the commonest order: the child runs fastest, then the last parent."""
        rows, states = self.shape(family)
        table = numbers.values(rows * states, self.title(family)).reshape(rows, states)
        self.table(family, table, lambda row: numbers.span(row * states))

    def determined(self, family: TableHead, results: Sequence[str | None], span: Span) -> None:
        """A table from the one state that the child takes in each row. A row with None is made uniform."""
        table, codes = np.zeros(self.shape(family)), self._codes[family.child]
        if len(results) != len(table):
            raise error(
                "bad-table", f"{self.title(family)} has {len(results):,} results, and needs {len(table):,}", span
            )
        blank = np.array([result is None for result in results])
        taken = [codes[x] if x in codes else self._no_state(family.child, x, span) for x in results if x is not None]
        table[~blank, np.array(taken, int)], table[blank] = 1, 1 / len(codes)
        self.table(family, table, lambda _: span)

    def _no_state(self, v: int, state: str, span: Span) -> NoReturn:
        message = f"`{self.variables[v].name}` has no state `{state}`"
        raise error("unknown-state", message, span, hint=did_you_mean(state, self._codes[v]))

    def table(self, family: TableHead, table: Floats, place: Callable[[int], Span]) -> None:
        """`place` finds a row in the file."""
        name = self.variables[family.child].name
        table = self.normalised(table, name, lambda row: (f"`{name}`{self.given(family, row)}", place(row)))
        self._tables[family.child] = self._in_order(family, table[:, ::-1] if name in self.falling else table)

    def _in_order(self, family: TableHead, rows: Floats) -> Floats:
        """From the file's order of rows to the model's."""
        variables, rising = self.variables, tuple(sorted(family.parents))
        if turned := {p: range(variables[p].size)[::-1] for p in family.parents if variables[p].name in self.falling}:
            rows = rows[select_rows(variables, family.parents, turned)]
        return np.ascontiguousarray(
            rows if rising == family.parents else reorder(rows, variables, family.parents, rising)
        )

    def experience(self, family: TableHead, numbers: Numbers) -> None:
        """The cases that each row is worth, or one number for them all. A count that is not positive is none."""
        what, rows = f"the experience of `{self.variables[family.child].name}`", self.shape(family)[0]
        counts = np.resize(numbers.values(1 if is_number(numbers.text.strip("() \t\n")) else rows, what), (rows, 1))
        if not np.isfinite(counts).all():
            raise error("bad-table", f"{what} must be finite", numbers.span())
        if counts.max() > 0:
            self._experience[family.child] = self._in_order(family, counts.clip(0))[:, 0]

    def normalised(self, table: Floats, name: str, describe: Callable[[int], tuple[str, Span]]) -> Floats:
        """Rows that sum to one. Those that miss it by more than rounding are an error."""
        most = 1e300 if self._any_sum else 1 + 1e-4
        if not (table.min() >= 0 and table.max() <= most):
            row, state = np.argwhere(~((table >= 0) & (table <= most)))[0]
            what, span = describe(int(row))
            raise error("bad-table", f"{what} has the probability {table[row, state]:g}, outside 0 to 1", span)
        sums = table.sum(axis=1, keepdims=True)
        gaps = np.abs(sums - 1)
        if (widest := gaps.max()) <= _EXACT:
            return table
        if widest > 1e-5:
            fine = sums[:, 0] > 0 if self._any_sum else rounded(table)
            row = gaps.argmax() if fine.all() else fine.argmin()
            what, span = describe(int(row))
            message = f"the probabilities of {what} sum to {sums[row, 0]:.6g}"
            if not fine.all():
                hint = "" if sums[row, 0] else "a row that cannot occur still needs a distribution: any will do"
                raise error("bad-table", f"{message}, not to 1", span, hint=hint)
            self.warnings.append(warning("rows-scaled", f"{message}; the rows of `{name}` were scaled", span))
        return np.where(gaps > _EXACT, table / sums, table)

    def unread(self, what: str, name: str, span: Span) -> None:
        """Notes something in the file that a model has no place for."""
        self._unread.setdefault(what, {}).setdefault(name, span)

    def doubt(self, choice: str, family: TableHead) -> None:
        """Notes how we read a table that departs from its format."""
        self._doubts.setdefault(choice, {}).setdefault(self.variables[family.child].name, family.span)

    def graph(self, name: str = "", description: str = "", open_edges: Iterable[Edge] = ()) -> NetworkFile:
        """Ends a file that holds a graph alone. It may have a cycle, which matters only to some of its uses."""
        self.stop_if_refused()
        if len(self.variables) == len(self.utilities):
            raise error("bad-network", "the file has no variables", Span(str(self.source.path)))
        unread = [
            warning("left-out", f"left out {what}: {listing(names)}", next(iter(names.values())))
            for what, names in self._unread.items()
        ]
        doubts = [
            warning("read-in-doubt", f"{choice}: {listing(names)}", next(iter(names.values())))
            for choice, names in self._doubts.items()
        ]
        count = len(self.variables) - len(self.utilities)
        variables = self.variables[:count]
        return NetworkFile(
            name or self.source.stem,
            tuple(
                replace(x, states=x.states[::-1], spellings=x.spellings[::-1]) if x.name in self.falling else x
                for x in variables
            ),
            from_edges(count, self._edges),
            tuple(self._tables.get(v) for v in range(count)),
            frozenset(open_edges),
            description,
            (*self.warnings, *doubts, *unread),
            tuple(self._spans[:count]),
            self._edges,
            experience={v: counts for v, counts in self._experience.items() if v in self._tables},
            noisy_max=self.noisy_max,
            utilities=tuple(filter(None, self.utilities.values())),
        )

    def network(self, name: str = "", description: str = "", open_edges: Iterable[Edge] = ()) -> NetworkFile:
        self._finish_diagram()
        if self._tables and (bare := [x.name for v, x in enumerate(self.variables) if v not in self._families]):
            message, span = f"the file gives no parents or table for {listing(bare)}", self._spans[self.index[bare[0]]]
            self.warnings.append(warning("read-in-doubt", message, span, hint="was it cut short?"))
        network = self.graph(name, description, open_edges)
        if self._tables:
            network.refuse_cycle()
        return network

    def _finish_diagram(self) -> None:
        """Whatever policy the file stored for a decision is not read: the best one is worked out afresh."""
        self.stop_if_refused()
        decisions = [v for v, variable in enumerate(self.variables) if variable.decision]
        graph = from_edges(len(self.variables), self._edges) if decisions else ()
        heads = [TableHead(d, graph[d], self._families.setdefault(d, self._spans[d])) for d in decisions]
        self.reserve(heads)
        for v in (v for v, utility in self.utilities.items() if utility is None):
            with self.trying():
                raise error("bad-utility", f"the utility `{self.variables[v].name}` has no numbers", self._spans[v])
        self.stop_if_refused()
        self._tables |= {head.child: placeholder(self.variables, head.child, head.parents) for head in heads}


def _repeated(names: Sequence[str]) -> str:
    return Counter(names).most_common(1)[0][0]
