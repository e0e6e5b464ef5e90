"""Answers queries and evaluates expressions of them, with credible intervals if asked."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import error
from bnspec.core.expressions import Sum, measured, quantities, total
from bnspec.core.model import Model
from bnspec.core.scales import states_of_interest
from bnspec.core.tables import configurations, joint_size
from bnspec.inference.draws import Draws
from bnspec.inference.exact import marginals, most_probable, posterior
from bnspec.inference.open_edges import refuse_unstated
from bnspec.inference.query import Likelihood, Query, state_values
from bnspec.inference.reduction import Evidence
from bnspec.inference.sensitivity import Sensitivity, sensitivity
from bnspec.inference.unidentified import hangs_on, refuse_unidentified

MAX_SAMPLES = 10**9
MAX_INTERVAL_CELLS = 10_000
DRAWS = 1_000
AnswerRow = tuple[dict[str, str], dict[str, float]]
"""A state of each listed variable, and the figures for them."""
_Posterior = Callable[[Sequence[int], Evidence, Mapping[int, int]], Floats]
"""Of targets under evidence and interventions. An axis of draws may come first."""


class Posterior(Protocol):
    """What a model is unsure of."""

    def draws(self, terms: Sequence[Query], count: int, seed: int) -> Iterator[Draws]: ...


@dataclass(frozen=True)
class Mpe:
    """The likeliest joint states of the variables whose state is not given."""

    states: dict[str, str]
    probability: float
    """Of all those states together, given the evidence."""


def refuse_unsettled(model: Model, query: Query) -> None:
    refuse_unstated(model, query.do)
    refuse_unidentified(model, [query])


def answer(
    model: Model,
    query: Query,
    unsure: Posterior | None = None,
    *,
    samples: int | None = None,
    interval: bool = False,
    seed: int = 0,
    compiled: bool = False,
) -> dict[str, Floats]:
    """`probability`, with `error` when sampled, or `lower` and `upper`. Each has an axis for each listed variable.

    `compiled` is for a caller who will ask many times, and so gains by loading a kernel.
    """
    if samples is not None and interval:
        raise error("bad-argument", "an interval needs exact answers", hint="ask for samples or an interval, not both")
    refuse_unsettled(model, query)
    if samples:
        return _sampled(model, query, samples, seed)
    found = {"probability": _term(model, partial(posterior, model, compiled=compiled), query)}
    if interval:
        found |= credible(found["probability"], _drawn(model, [query], unsure, seed)[query])
    return found


def answer_all(
    model: Model,
    given: Query,
    unsure: Posterior | None = None,
    *,
    samples: int | None = None,
    interval: bool = False,
    seed: int = 0,
) -> dict[Query, dict[str, Floats]]:
    """As `answer`, for the distribution of each variable under the evidence of `given`, if the cases can settle it."""
    queries = [
        Query("", ((v, tuple(range(x.size))),), given.given, given.do, (v,)) for v, x in enumerate(model.variables)
    ]
    refuse_unstated(model, given.do)
    settled = [query for query in queries if not hangs_on(model, query)]
    refuse_unidentified(model, [] if settled else queries)
    if samples:
        from bnspec.inference.importance import estimate_marginals

        found = estimate_marginals(model, dict(given.given), dict(given.do), samples, seed)
        return {query: dict(zip(("probability", "error"), found[query.listed[0]], strict=True)) for query in settled}
    every = marginals(model, dict(given.given), dict(given.do))
    exact = [(query, every[query.listed[0]]) for query in settled]
    drawn = _drawn(model, settled, unsure, seed) if interval else {}
    return {query: {"probability": p} | (credible(p, drawn[query]) if interval else {}) for query, p in exact}


def value(model: Model, query: Query) -> float:
    """Of one term of an expression."""
    refuse_unsettled(model, query)
    found = float(_term(model, partial(posterior, model), query))
    if math.isinf(found) and query.kind == "odds":
        raise error("no-value", f"`{query.text}` has no value: the event is certain")
    return found


def evaluate(
    model: Model,
    expression: Sum[Query],
    unsure: Posterior | None = None,
    *,
    interval: bool = False,
    seed: int = 0,
    linked: Mapping[Query, Model] = {},
) -> dict[str, float]:
    """`value`, with `lower` and `upper` if asked. All terms use the same draws. One in `linked` has its own network."""
    return evaluate_all(model, [expression], unsure, interval=interval, seed=seed, linked=linked)[0]


def evaluate_all(
    model: Model,
    expressions: Sequence[Sum[Query]],
    unsure: Posterior | None,
    *,
    interval: bool,
    seed: int,
    linked: Mapping[Query, Model] = {},
) -> list[dict[str, float]]:
    """As `evaluate`, with the same draws for every expression."""
    terms = list(dict.fromkeys(quantities(*expressions)))
    refuse_unstated(model, [setting for term in terms for setting in term.do])
    values = {term: value(linked.get(term, model), term) for term in terms}
    estimates = [measured(expression, values)[0] for expression in expressions]
    drawn = _drawn(model, terms, unsure, seed) if interval else None
    return [_figures(*pair, drawn) for pair in zip(expressions, estimates, strict=True)]


def _figures(expression: Sum[Query], estimate: float, drawn: Mapping[Query, Floats] | None) -> dict[str, float]:
    found = {"value": estimate}
    if drawn is not None:
        with np.errstate(all="ignore"):
            bounds = credible(np.array(found["value"]), np.atleast_1d(total(expression, drawn)))
        found |= {name: float(bound) for name, bound in bounds.items()}
    if not all(map(math.isfinite, found.values())):
        what = "interval" if math.isfinite(found["value"]) else "value"
        raise error("no-value", f"this has no {what}: a number in it is too large, or a divisor too near 0")
    return found


def answer_rows(model: Model, query: Query, figures: Mapping[str, Floats]) -> list[AnswerRow]:
    """An answer laid out in rows."""
    names = [model.variables[v].name for v in query.listed]
    rows = zip(
        configurations(model.variables, query.listed), *(np.ravel(a).tolist() for a in figures.values()), strict=True
    )
    return [(dict(zip(names, states, strict=True)), dict(zip(figures, row, strict=True))) for states, *row in rows]


def _term(model: Model, ask: _Posterior, query: Query) -> Floats:
    """Its value under the model's tables or in each draw, whichever `ask` answers for.

    It goes by the chain rule, so that an event on many variables needs no table over all of them.
    """
    evidence, do = dict(query.given), dict(query.do)
    if query.utilities:
        joints = ((ask(utility.parents, evidence, do), utility) for utility in query.utilities)
        return np.asarray(sum(p.reshape(*p.shape[: p.ndim - len(u.parents)], -1) @ u.values for p, u in joints))
    if len(query.listed) == len(query.events):
        return ask(query.listed, evidence, do)
    if query.kind == "expectation":
        ((v, _),) = query.events
        return np.asarray(ask([v], evidence, do) @ state_values(model.variables[v]))
    # The complement has its own sum, since 1 less a probability near 1 has few digits left.
    chance, complement = np.ones(()), np.zeros(())
    for v, states in query.events:
        if v not in query.listed and chance.any():
            found = ask([v], evidence, do)
            if query.kind == "odds":
                complement = complement + chance * np.delete(found, list(states), -1).sum(-1)
            chance = chance * np.minimum(found[..., list(states)].sum(-1), 1)
            evidence[v] = _narrowed(evidence.get(v, states), states)
    if query.kind == "odds":
        with np.errstate(divide="ignore", over="ignore"):
            return chance / complement
    if not query.listed:
        return chance
    sizes = [model.variables[v].size for v in query.listed]
    joint = ask(query.listed, evidence, do) if chance.any() else np.zeros(sizes)
    return chance.reshape(*chance.shape, *[1] * len(sizes)) * joint


def _narrowed(seen: tuple[int, ...] | Likelihood, states: tuple[int, ...]) -> tuple[int, ...] | Likelihood:
    """A finding, once its variable is also known to be in one of `states`."""
    if isinstance(seen, Likelihood):
        return Likelihood(tuple(weight * (state in states) for state, weight in enumerate(seen.weights)))
    return tuple(state for state in states if state in seen)


def _summed(joint: Floats, query: Query) -> Floats:
    """From the joint distribution of the query's variables."""
    for axis, (v, states) in reversed(list(enumerate(query.events))):
        if v not in query.listed:
            joint = joint.take(list(states), axis).sum(axis)
    return np.minimum(joint, 1)


def _sampled(model: Model, query: Query, samples: int, seed: int) -> dict[str, Floats]:
    from bnspec.inference.importance import estimate

    values, errors = estimate(model, [v for v, _ in query.events], dict(query.given), dict(query.do), samples, seed)
    # For an event of several cells, the sum of their errors is a bound whatever their covariances.
    return {"probability": _summed(values, query), "error": _summed(errors, query)}


def for_intervals(unsure: Posterior | None) -> Posterior:
    if unsure is None:
        message = "this network file does not say how sure its tables are, so it has no intervals"
        raise error("bad-argument", message, hint="ask the spec that built it, or its lock file")
    return unsure


def _drawn(model: Model, terms: Sequence[Query], unsure: Posterior | None, seed: int) -> dict[Query, Floats]:
    """Each term's value in each of the same draws."""
    unsure = for_intervals(unsure)
    if any(joint_size(model.variables, term.listed) > MAX_INTERVAL_CELLS for term in terms):
        message = f"an interval is limited to variables with {MAX_INTERVAL_CELLS:,} joint states"
        raise error("table-too-large", message, hint="ask for fewer variables at a time")
    groups = [
        [_term(draws.model, draws.posterior, term) for term in terms] for draws in unsure.draws(terms, DRAWS, seed)
    ]
    return dict(zip(terms, map(np.concatenate, zip(*groups, strict=True)), strict=True))


def credible(estimate: Floats, drawn: Floats) -> dict[str, Floats]:
    """The central 90% of the draws, widened where needed to hold the estimate."""
    lower, upper = np.quantile(drawn, [0.05, 0.95], axis=0)
    return {"lower": np.minimum(lower, estimate), "upper": np.maximum(upper, estimate)}


def explanation(model: Model, query: Query) -> Mpe:
    """The most probable explanation of a query's evidence."""
    if len(query.listed) < len(query.events):
        message = "an explanation chooses the states of all variables but those after the bar"
        raise error("bad-argument", message, hint="give the evidence alone, as in `A=a, B=b`")
    refuse_unstated(model, query.do)
    refuse_unidentified(model, [replace(query, events=tuple((v, ()) for v in range(len(model.variables))))])
    states, probability = most_probable(model, dict(query.given), dict(query.do))
    return Mpe({model.variables[v].name: model.variables[v].states[k] for v, k in states.items()}, probability)


def sensitivities(model: Model, query: Query) -> list[Sensitivity]:
    """For the state that the query names, else for each. Of two states only one, since the other mirrors it."""
    (target, states), *others = query.events
    if others or (not query.listed and len(states) != 1):
        message = "a sensitivity analysis is of one state of one variable"
        raise error("bad-argument", message, hint="write the query as in `P(C=c | A=a)`")
    refuse_unsettled(model, query)
    states = tuple(states_of_interest(model.variables[target])) if len(states) == 2 else states
    return [sensitivity(model, target, state, dict(query.given), dict(query.do)) for state in states]
