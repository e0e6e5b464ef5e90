"""The kernel of the search over node orders.

Each node has the best parents that greedy steps find among its candidates earlier in the order. A move takes one node
to its best place, and touches only the families that it passes. A round shakes a few linked nodes, moves nodes until
none gains, and is undone if the score fell.
"""

from typing import NamedTuple

from bnspec.core.arrays import Bools, Ints
from bnspec.core.jit import allowance, kernel, routine
from bnspec.structure.scores.local import IMPOSSIBLE, Scoring, family_score, toggle

# The entries of SearchState.state.
RANDOM, ROUNDS, LOOKS, WAITING, _SHAKES, _SHAKEN, _GAIN, _NODE, _TARGET, _TRIES, STATE_SIZE = range(11)


class Space(NamedTuple):
    """Where a search may go. Matrices are [child, parent]."""

    prior: Ints
    required: Bools
    allowed: Bools
    near: Bools
    """The pairs that may be linked. It is symmetric, and holds every edge of the start."""
    candidates: Ints
    """The nodes near v are `candidates[starts[v] : starts[v + 1]]`."""
    starts: Ints
    max_parents: int


class SearchState(NamedTuple):
    """One search, whole, so that it can stop at any time and go on in the next call."""

    families: Ints
    """A family a row, with its score in the last column, in four layers."""
    order: Ints
    """The order now, and as it was last kept."""
    place: Ints
    """Twice each node's index in the order, so that a moving node can stand between two others."""
    waiting: Ints
    """The nodes that are due a move."""
    is_waiting: Bools
    state: Ints


# The layers of `families`: now; as last kept; of w once the moving node has passed it; of the moving node then.
NOW, BEST, _PASSED, _MOVER = range(4)


@routine
def _random(state: Ints, below: int) -> int:
    state[RANDOM] = state[RANDOM] * 6364136223846793005 + 1442695040888963407
    return (((state[RANDOM] >> 33) & 0x7FFFFFFF) * below) >> 31  # type: ignore[no-any-return]


@routine
def _copy(source: Ints, target: Ints) -> None:
    for i in range(source[0] + 2):
        target[i] = source[i]
    target[-1] = source[-1]


@routine
def _has(family: Ints, v: int) -> bool:
    found = False
    for i in range(2, family[0] + 2):
        found |= family[i] == v
    return found


@routine
def _value(scoring: Scoring, space: Space, family: Ints) -> int:
    if family[0] > space.max_parents:
        return IMPOSSIBLE
    scoring.tally.work[0] += 100
    scoring.tally.work[1] += 1
    value = family_score(scoring, family)
    for i in range(2, family[0] + 2):
        value += space.prior[family[1], family[i]]
    return value


@routine
def _improve(scoring: Scoring, space: Space, place: Ints, family: Ints, offered: int) -> None:
    """Adds and drops parents while that gains. With a node `offered`, the first step has to take it."""
    child = family[1]
    while True:
        best, add, drop = family[-1], -1, -1
        # Additions, then removals; for an offered node, its addition, then its exchange for each parent.
        for i in range(space.starts[child], space.starts[child + 1] if offered < 0 else space.starts[child] + 1):
            v = space.candidates[i] if offered < 0 else offered
            if place[v] < place[child] and space.allowed[child, v] and not _has(family, v):
                family[0] += 1
                family[family[0] + 1] = v
                value = _value(scoring, space, family)
                family[0] -= 1
                if value > best:
                    best, add = value, v
        last = family[0] + 1
        for i in range(2, last + 1):
            v = family[i]
            if not space.required[child, v]:
                family[i] = family[last]
                family[last] = offered
                family[0] -= offered < 0
                value = _value(scoring, space, family)
                family[0] += offered < 0
                family[last] = family[i]
                family[i] = v
                if value > best or (value == best and offered < 0):
                    best, add, drop = value, offered, v
        if add < 0 and drop < 0:
            return
        if drop >= 0:
            toggle(family, drop)
        if add >= 0:
            toggle(family, add)
        family[-1], offered = best, -1


@routine
def _wake(waiting: Ints, is_waiting: Bools, state: Ints, family: Ints) -> None:
    for i in range(1, family[0] + 2):
        if not is_waiting[family[i]]:
            is_waiting[family[i]] = True
            waiting[state[WAITING]] = family[i]
            state[WAITING] += 1


@routine
def _move(scoring: Scoring, space: Space, search: SearchState, v: int, target: int, work: int) -> bool:
    """Moves `v` to its best place or, if there is a `target`, just past that node whatever it costs.

    If `work` runs out it changes nothing and returns False. Another try gets further, since the scores are cached.
    """
    now, passed, mover = search.families[NOW], search.families[_PASSED], search.families[_MOVER]
    order, place, state = search.order[NOW], search.place, search.state
    home, random = place[v] >> 1, state[RANDOM]
    _copy(now[v], mover[v])
    _improve(scoring, space, place, mover[v], -1)
    best, goal, ties = mover[v, -1] - now[v, -1], home, 1
    for step in range(-1, 2, 2):
        if target >= 0 and (place[target] - 2 * home) * step < 0:
            continue
        own, others, i = mover[v], 0, home + step
        while 0 <= i < len(order):
            w = order[i]
            if space.near[v, w]:
                if space.required[v, w] or space.required[w, v]:
                    break
                if scoring.tally.work[0] > work:
                    place[v], state[RANDOM] = 2 * home, random
                    return False
                place[v] = 2 * i + step
                _copy(own, mover[w])
                _copy(now[w], passed[w])
                own = mover[w]
                early, late = (passed[w], own) if step > 0 else (own, passed[w])
                if _has(early, late[1]):
                    toggle(early, late[1])
                    early[-1] = _value(scoring, space, early)
                    _improve(scoring, space, place, early, -1)
                if space.allowed[late[1], early[1]]:
                    offered = early[1]
                    if w == target and late[0] < space.max_parents:
                        # Forcing the edge can uncover two parents of which neither pays alone.
                        toggle(late, offered)
                        late[-1], offered = _value(scoring, space, late), -1
                    _improve(scoring, space, place, late, offered)
                others += passed[w, -1] - now[w, -1]
                gain = others + own[-1] - now[v, -1]
                # Ties fall at random, which lets the search drift among equivalent graphs.
                ties = 1 if gain > best else ties + (gain == best)
                if target >= 0 or (gain >= best and _random(state, ties) == 0):
                    best, goal = gain, i
                if w == target:
                    break
            i += step
    # Shift the nodes up to the goal, and give them the families that were found on the way.
    step = 1 if goal > home else -1
    own = mover[order[goal]]
    for i in range(home, goal + step, step):
        w = v if i == goal else order[i + step]
        order[i], place[w] = w, 2 * i
        if w == v or space.near[v, w]:
            new = own if w == v else passed[w]
            if new[-1] != now[w, -1] and (best > 0 or target >= 0):
                _wake(search.waiting, search.is_waiting, state, now[w])
                _wake(search.waiting, search.is_waiting, state, new)
            _copy(new, now[w])
    state[_GAIN] += best
    return True


@routine
def _settle(search: SearchState) -> None:
    """Keeps the round's result, or undoes it."""
    source, target = (NOW, BEST) if search.state[_GAIN] >= 0 else (BEST, NOW)
    search.state[_GAIN] = 0
    for i in range(len(search.place)):
        v = search.order[target, i] = search.order[source, i]
        search.place[v] = 2 * i
        _copy(search.families[source, i], search.families[target, i])


@routine
def _neighbour(space: Space, search: SearchState, v: int) -> int:
    """A random node near `v`, and far likelier a parent or child than another. It is `v` if none is near."""
    now, chosen, seen = search.families[NOW], v, 0
    for w in space.candidates[space.starts[v] : space.starts[v + 1]]:
        weight = 30 if _has(now[w], v) or _has(now[v], w) else 1
        seen += weight
        if _random(search.state, seen) < weight:
            chosen = w
    return chosen


@kernel(steps=lambda scoring, search: len(search.place) * (100 + len(scoring.rows.weights)))
def advance(scoring: Scoring, space: Space, search: SearchState, work: int) -> bool:
    """Goes on for about `work`, and says whether its rounds or its looks are used up."""
    state, size, work = search.state, len(search.place), allowance(work)
    scoring.tally.work[0] = 0
    while scoring.tally.work[0] < work:
        scoring.tally.work[0] += 10 * size
        if state[_TRIES]:
            v, target = state[_NODE], state[_TARGET]
        elif state[_SHAKES]:
            # Shaking walks from node to node at random, and forces each past the next.
            state[_SHAKES] -= 1
            v = state[_SHAKEN]
            target = state[_SHAKEN] = _neighbour(space, search, v)
            if target == v:
                continue
        elif state[WAITING] and state[LOOKS] > 0:
            i = _random(state, state[WAITING])
            state[WAITING] -= 1
            v, target = search.waiting[i], -1
            search.waiting[i], search.is_waiting[v] = search.waiting[state[WAITING]], False
        else:
            _settle(search)
            if not state[ROUNDS] or state[LOOKS] <= 0:
                return True
            state[ROUNDS] -= 1
            state[_SHAKES], state[_SHAKEN] = 2 + _random(state, 6), _random(state, size)
            continue
        # The allowance grows with each try, so that even a move whose scores do not stay cached comes to an end.
        scoring.tally.work[1] = 0
        moved = _move(scoring, space, search, v, target, work + work * state[_TRIES] // 8)
        # A try that was cut short is not counted, since where it ends depends on the cache.
        state[LOOKS] -= scoring.tally.work[1] * moved
        state[_NODE], state[_TARGET], state[_TRIES] = v, target, 0 if moved else state[_TRIES] + 1
    return False
