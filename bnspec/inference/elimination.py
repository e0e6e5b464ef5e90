"""Orders the sums of variable elimination, and says what they will cost before anything is allocated."""

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

from bnspec.core.diagnostics import BnspecError, error, listing
from bnspec.core.variable import Variable

Scope = tuple[int, ...]
"""The variable on each axis of a factor."""

MAX_CELLS = 250_000_000
"""Of all the products of one answer together. They take 8 bytes each."""
SAMPLING_HINT = "estimate the answer with `--samples 100000` (in Python, `samples=100000`)"
_HOPELESS = 10**15
# A more careful order takes about as long to find, for each factor, as this many cells take to compute.
_CELLS_PER_FACTOR = 10_000
# What is left is done in one step once it is this small, since each step has a fixed cost.
_LAST_CELLS = 400


class Elimination(NamedTuple):
    """Multiplies some factors and sums variables out, which makes the next factor."""

    operands: list[int]
    kept: Scope
    summed: Scope
    cells: int


class EliminationPlan(NamedTuple):
    scopes: list[Scope]
    """Of the given factors, then of each step's result. The last is the answer."""
    steps: list[Elimination]
    cells: int

    def is_cheap(self, runs: int = 1) -> bool:
        """Whether carrying it out `runs` times costs less than the search for a better one."""
        return self.cells * runs <= _CELLS_PER_FACTOR * (len(self.scopes) - len(self.steps))


def best_plan(scopes: Sequence[Scope], sizes: Sequence[int], keep: Scope = ()) -> EliminationPlan:
    """A plan that sums out all but `keep`, sought with more care when the quickest to find is costly."""
    return improved(greedy_plan(scopes, sizes, keep), scopes, sizes, keep)


def improved(
    plan: EliminationPlan, scopes: Sequence[Scope], sizes: Sequence[int], keep: Scope, runs: int = 1
) -> EliminationPlan:
    """The plan or a cheaper one, which is sought if carrying it out `runs` times costs more than the search."""
    for fill in (sizes, [1] * len(sizes)):
        if plan.is_cheap(runs) or plan.cells > _HOPELESS:
            break
        plan = min(plan, greedy_plan(scopes, sizes, keep, fill, plan.cells), key=lambda plan: plan.cells)
    return plan


def greedy_plan(
    scopes: Sequence[Scope], sizes: Sequence[int], keep: Scope = (), fill: Sequence[int] = (), bound: int = _HOPELESS
) -> EliminationPlan:
    """Takes the smallest product first or, given weights for the variables, the one that adds the lightest links.

    A plan is left unfinished once its cells pass `bound`.
    """
    scopes, size = list(scopes), sizes.__getitem__
    linked: dict[int, set[int]] = {}
    holders: dict[int, list[int]] = {}
    for factor, scope in enumerate(scopes):
        for v in scope:
            if v in linked:
                linked[v].update(scope)
                holders[v].append(factor)
            else:
                linked[v], holders[v] = set(scope), [factor]
    cells = {v: math.prod(map(size, clique)) for v, clique in linked.items()}

    def added(v: int) -> int:
        if cells[v] > _HOPELESS:
            return _HOPELESS + len(linked[v])
        return sum(fill[u] * sum(map(fill.__getitem__, linked[v] - linked[u])) for u in linked[v])

    costs = {v: added(v) for v in linked} if fill else cells
    queue = [(cost, cells[v], v) for v, cost in costs.items()]
    heapq.heapify(queue)
    waiting, steps, total = set(range(len(scopes))), list[Elimination](), 0
    rest = math.prod(map(size, linked))
    while queue and rest > _LAST_CELLS:
        if total > bound:
            return EliminationPlan(scopes, steps, total)
        cost, product, v = heapq.heappop(queue)
        if v not in linked or cost != costs[v] or product != cells[v] or v in keep:
            continue
        clique = linked[v]
        kept, summed, operands, shrink = [], [], [], 1
        for u in clique:
            # A variable with no link outside the clique goes in the same step at no cost.
            if linked[u] <= clique and u not in keep:
                del linked[u]
                summed.append(u)
                shrink *= sizes[u]
                for factor in holders[u]:
                    if factor in waiting:
                        waiting.remove(factor)
                        operands.append(factor)
            else:
                kept.append(u)
        grown = []
        for u in kept:
            holders[u].append(len(scopes))
            links = linked[u]
            if not clique <= links:
                cells[u] *= math.prod(map(size, clique - links))
                links |= clique
                grown.append(u)
            links.difference_update(summed)
            cells[u] //= shrink
        changed = kept
        if fill:
            changed = list({*kept, *(w for u in grown for w in linked[u] if len(linked[w].intersection(grown)) > 1)})
            costs.update((u, added(u)) for u in changed)
        for u in changed:
            heapq.heappush(queue, (costs[u], cells[u], u))
        waiting.add(len(scopes))
        scopes.append(tuple(kept))
        steps.append(Elimination(operands, scopes[-1], tuple(summed), product))
        total += product
        rest //= shrink
    steps.append(Elimination(sorted(waiting), keep, tuple([v for v in linked if v not in keep]), rest))
    return EliminationPlan([*scopes, keep], steps, total + rest)


def too_large(plans: Sequence[EliminationPlan], variables: Sequence[Variable], hint: str) -> BnspecError:
    cells = sum(plan.cells for plan in plans)
    widest = max((step for plan in plans for step in plan.steps), key=lambda step: step.cells)
    names = [variables[v].name for v in sorted(widest.kept + widest.summed)]
    size = f"more than {_gigabytes(_HOPELESS)}" if cells > _HOPELESS else _gigabytes(cells)
    return error(
        "inference-too-large",
        f"an exact answer needs {size} of tables, and the limit is {_gigabytes(MAX_CELLS)}: "
        f"the graph ties {len(names)} variables together ({listing(names)})",
        hint=hint,
    )


def _gigabytes(cells: int) -> str:
    return f"{cells * 8 / 1e9:,.1f} GB"
