"""A policy and its figures in a manager's words, for the terminal and the report alike."""

from collections.abc import Sequence

from bnspec.core.names import Names
from bnspec.evaluation.outputs import Estimate
from bnspec.inference.decisions.advice import Policy, Situation, Threat
from bnspec.report.wording import case, counted, percent, significant

_MOST_LINES = 20


def worth(value: float | None, sign: str = "") -> str:
    """Four significant digits, and all those before the point."""
    if value is None:
        return "-"
    return f"{value:{sign},.0f}" if 1000 <= abs(value) < 1e15 else significant(value, sign)


def estimate_cells(estimate: Estimate | None, sign: str = "") -> list[str]:
    return [worth(x, sign) for x in (estimate.value, estimate.lower, estimate.upper)] if estimate else [""] * 3


def belief_words(threat: Threat, names: Names) -> str:
    return (
        f"the chances of {threat.variable}{' when ' * bool(threat.given)}{case(names.captioned(threat.given.items()))}"
    )


def policy_lines(policy: Policy, names: Names) -> list[str]:
    """What does not change the choice in any situation that can arise goes unsaid."""
    situations, seen = policy.situations, list(policy.situations[0].given)
    # The latest observations are tried last, and so are those that stay.
    for name in [] if policy.omitted else list(seen):
        fewer = [other for other in seen if other != name]
        if all(_agreed(group) for group in _grouped(situations, fewer).values()):
            seen = fewer
    groups = _grouped(situations, seen)
    shares = {key: sum(each.probability for each in group) for key, group in groups.items()}
    shown = set(sorted(groups, key=lambda key: -shares[key])[:_MOST_LINES])
    lines = []
    for key in filter(shown.__contains__, groups):
        best = _agreed(groups[key])
        choice = f"choose {' or '.join(best)}" + ", which are worth the same" * (len(best) > 1)
        where = case(names.captioned(zip(seen, key, strict=True)))
        lines.append(f"If {where} ({percent(shares[key])} of the time), {choice}." if key else f"C{choice[1:]}.")
    rest = len(groups) - len(shown) + policy.omitted
    return lines + [f"And {counted(rest, 'rarer situation')}: Python's `network.decide` has them all."] * bool(rest)


def _grouped(situations: Sequence[Situation], names: Sequence[str]) -> dict[tuple[str, ...], list[Situation]]:
    groups: dict[tuple[str, ...], list[Situation]] = {}
    for situation in situations:
        groups.setdefault(tuple(situation.given[name] for name in names), []).append(situation)
    return groups


def _agreed(situations: Sequence[Situation]) -> list[str]:
    return [option for option in situations[0].best if all(option in each.best for each in situations)]
