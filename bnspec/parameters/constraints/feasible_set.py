"""A network's regions, prepared once for every fit that follows."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from bnspec.core.arrays import Bools, Floats, Ints
from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, error
from bnspec.core.knowledge import Constraint, TableKnowledge
from bnspec.parameters.constraints.barrier import Barrier
from bnspec.parameters.constraints.conflicts import find_conflicts
from bnspec.parameters.constraints.equalities import Vector, adapted, tied_cells
from bnspec.parameters.constraints.feasibility import interiors
from bnspec.parameters.constraints.linear import Linear, check_size, expand, ruled_out
from bnspec.parameters.constraints.region import Region, check_cells, split
from bnspec.parameters.constraints.stack import Stack, Statements
from bnspec.parameters.layout import TableLayout, largest, owners_of

TOLERANCE = 1e-9
_FAINT = 1e-10


class FeasibleSet:
    def __init__(self, layout: TableLayout, knowledge: TableKnowledge, known: Floats) -> None:
        """`known` has the value of each cell that an expert's table settles, and NaN elsewhere."""
        self.layout, self.constraints = layout, knowledge.constraints
        variables, graph = layout.variables, layout.graph
        for child, constraints in knowledge.by_child.items():
            check_size(variables, graph[child], constraints)
        expanded = [expand(variables, graph[constraint.child], constraint) for constraint in self.constraints]
        children = [constraint.child for constraint in self.constraints]
        self.monotone = np.array(
            [_is_monotone(c, each, layout) for c, each in zip(self.constraints, expanded, strict=True)], np.bool_
        )
        """By constraint: whether it is an influence, or says what one would."""
        self.statements = Statements(expanded, layout.first_cell[[*children, -1]])
        """The constraints as they were given, over all cells, with a block for each."""

        found = list(_regions(layout, self.constraints, expanded, known))
        self.spans: list[Span] = [span for _, span in found]
        inside = [each for each in interiors([region for region, _ in found]) if each]
        if len(inside) < len(found):
            raise BnspecError(*find_conflicts(variables, graph, knowledge))
        tied = [tied_cells(region, point) for region, point in inside]
        self.tied = [groups for _, groups in tied]
        self.stack = stack = Stack([region for region, _ in tied])
        cells = [layout.first_cell[region.child] + np.array(region.cells) for region in stack.regions]
        self.cells: Ints = np.concatenate([np.zeros(0, np.int64), *cells])
        """Where the cells of the stack are among all cells."""
        self.rows = layout.row_of[self.cells]

        rough = np.concatenate([np.zeros(0), *(point for _, point in inside)])
        self.barrier = Barrier(stack, self.bases(stack.faces.slack(rough)))
        self.moving = self.barrier.moving[stack.floors]
        """The cells that the equalities leave free to vary."""
        rough[~self.moving & (rough < 1e-14)] = 0
        self.middle, _ = self.barrier.centre(rough, np.ones(len(stack.faces.bounds)), precision=1e-3)
        self.centroids: dict[int, tuple[Floats, tuple[Diagnostic, ...]]] = {}
        """By seed, for the fits that have needed one."""

    @cached_property
    def influences(self) -> Bools:
        """The statements that order rows on behalf of a monotone constraint."""
        return _orders(self.statements, self.layout.row_of) & self.monotone[self.statements.owners]

    @cached_property
    def steps(self) -> Bools:
        """The faces that order rows under an influence."""
        under = np.zeros(len(self.layout.widths))
        under[self.layout.row_of[self.statements.matrix[np.flatnonzero(self.influences)].indices]] = 1
        faces = self.stack.faces
        within: Bools = abs(faces.matrix) @ (1 - under[self.rows]) == 0
        return _orders(faces, self.rows) & within

    def bases(self, room: Floats) -> list[list[Vector]]:
        """For each region, a basis adapted to the faces with the least `room`."""
        faces = self.stack.faces
        order = np.lexsort((room, faces.owners)).tolist()
        return [
            adapted(region, (faces.linears[face].factors for face in order[faces.starts[b] : faces.starts[b + 1]]))
            for b, region in enumerate(self.stack.regions)
        ]

    def centre(self, weights: Floats) -> Floats:
        """The slack of each face at the weighted centre."""
        return self.barrier.centre(self.middle, weights)[1]

    def project(self, table: Floats, weights: Floats) -> Floats:
        """The feasible table under which `table`, taken as `weights` cases a row, is most likely."""
        stack, inside = self.stack, table[self.cells]
        broken = stack.broken(inside)
        if not broken.any():
            return table
        weights = weights[self.rows]
        faces = stack.faces.matrix
        face_weights = _FAINT / largest(1 / weights[faces.indices], owners_of(faces.indptr), faces.shape[0])
        face_weights[stack.floors] += weights * inside
        slacks = self.barrier.centre(self.middle, face_weights, broken)[1]
        projected = table.copy()
        projected[self.cells] = np.where(broken[stack.owners], slacks[stack.floors], inside)
        return projected

    def check(self, table: Floats) -> None:
        """The guarantee of every method, against the constraints as they were given."""
        allowed = TOLERANCE * np.maximum(1, self.statements.magnitude(table) / 100)
        for owner in self.statements.owners[~(self.statements.excess(table) <= allowed)][:1]:
            raise error(
                "fit-failed",
                "the fit could not meet this constraint within rounding",
                self.constraints[owner].origin.span,
                hint="factors of very different sizes in one constraint can cause this",
            )


_latest: WeakKeyDictionary[TableKnowledge, tuple[object, FeasibleSet]] = WeakKeyDictionary()


def prepared(layout: TableLayout, knowledge: TableKnowledge, known: Floats) -> FeasibleSet:
    """No case has a part in the regions, so folds and methods share them for as long as the graph stays the same."""
    key = layout.graph, [(variable.name, variable.states) for variable in layout.variables]
    found = _latest.get(knowledge)
    if found is None or found[0] != key:
        found = _latest[knowledge] = key, FeasibleSet(layout, knowledge, known)
    return found[1]


def _is_monotone(constraint: Constraint, linears: Sequence[Linear], layout: TableLayout) -> bool:
    """An influence, or one written out: comparisons with no margin of several pairs of rows, or of the only pair."""
    if constraint.influence:
        return True
    rows, width = layout.shapes[constraint.child]
    pairs = sum(not (bound or equal) and len({cell // width for cell in cells}) > 1 for cells, bound, equal in linears)
    return pairs > (rows != 2)


def _orders(statements: Statements, row_of: Ints) -> Bools:
    """The inequalities that compare different rows, with no margin."""
    rows, owners = row_of[statements.matrix.indices], owners_of(statements.matrix.indptr)
    across = np.bincount(owners, rows != rows[statements.matrix.indptr[owners]], len(statements.bounds)) > 0
    orders: Bools = across & (statements.bounds == 0) & ~statements.equal
    return orders


def _regions(
    layout: TableLayout, constraints: Sequence[Constraint], expanded: Sequence[list[Linear]], known: Floats
) -> Iterator[tuple[Region, Span]]:
    """Each region, with the line of its first constraint. Statements that always hold are left out."""
    families: dict[int, list[tuple[Linear, Span]]] = {}
    for constraint, linears in zip(constraints, expanded, strict=True):
        width, family = layout.variables[constraint.child].size, families.setdefault(constraint.child, [])
        family += [(linear, constraint.origin.span) for linear in linears if ruled_out(linear, width)]
    for child, family in families.items():
        variable, values = layout.variables[child], known[layout.first_cell[child] : layout.first_cell[child + 1]]
        cells = np.flatnonzero(~np.isnan(values))
        settled = dict(zip(cells.tolist(), values[cells].tolist(), strict=True))
        for region in split(child, variable.size, [linear for linear, _ in family], settled):
            _, span = family[region.sources[0]]
            check_cells(region, variable, span)
            yield region, span


def holding_off(distances: Floats) -> Floats:
    """Those at which a centre is about the mean of a truncated normal, for faces so many deviations from it."""
    return np.exp(-0.58 * distances**2)


def near_mean(feasible: FeasibleSet, counts: Floats, prior: Floats, gaps: Floats | float) -> tuple[Floats, Floats]:
    """The slacks at a point near the mean of the truncated Dirichlet, and the weights whose centre it is.

    With its parameters as weights, the centre is exactly the mean of a Dirichlet. A face that the posterior is pressed
    against holds the mean off as a weight of 1 does, and one that is many standard deviations away does nothing. A
    first centre tells how far each face is. `gaps` scales the hold of each face.
    """
    faces, floors, rows = feasible.stack.faces, feasible.stack.floors, feasible.rows
    shared = prior.copy()
    for sums, _ in tied_sums(feasible):
        shared[np.concatenate(sums)] /= len(sums)
    totals = np.bincount(rows, counts + prior)[rows]
    free = (counts + prior) / totals
    spread = np.sqrt(faces.matrix.power(2) @ (free * (1 - free) / (totals + 1))) + 1e-150
    weights = np.full(len(spread), 0.5)
    weights[floors] = cell_weights = np.maximum(counts + shared, 1e-12)
    weights = gaps * holding_off(feasible.centre(weights) / spread) + 1e-5
    weights[floors] = cell_weights
    return feasible.centre(weights), weights


def tied_sums(feasible: FeasibleSet) -> Iterator[tuple[list[Ints], int]]:
    """The sums and the face of each group of tied cells, numbered as in the stack."""
    stack = feasible.stack
    for b, groups in enumerate(feasible.tied):
        for tied in groups:
            yield [stack.starts[b] + np.array(places) for places in tied.sums], stack.faces.starts[b] + tied.face
