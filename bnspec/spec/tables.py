"""The keys of a spec's `tables`."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, GetPydanticSchema
from pydantic_core import core_schema

from bnspec.spec.fields import Fraction, Line, Many, Name, Positive, Probability, Real, Section, Strength

Distribution = dict[Name, Probability]
# A union would report a mistake in a distribution twice, once for each of its members.
_OR_UNKNOWN = GetPydanticSchema(
    lambda _, handler: core_schema.no_info_wrap_validator_function(
        lambda value, validate: "unknown" if value == "unknown" else validate(value), handler(Distribution)
    ),
    lambda schema, handler: {"anyOf": [handler(schema), {"const": "unknown"}]},
)
_ONE_OR_BY_ROW = GetPydanticSchema(
    lambda _, handler: core_schema.tagged_union_schema(
        {"one": handler(Strength), "rows": handler(dict[Line, Strength])},
        lambda value: "rows" if isinstance(value, dict) else "one",
    )
)


class NoisyOrSpec(Section):
    """Independent causes of a variable with two states."""

    causes: dict[Line, Probability]
    """For each `Parent=state`, the probability that it alone brings the effect about."""
    leak: Probability = 0
    """The probability of the effect with no cause present."""
    state: Name | None = None
    """The state that is the effect. Needed unless the names of the states make it plain, as `no` and `yes` do."""


class NoisyMaxSpec(Section):
    """Independent causes of an ordered variable, which takes the highest state that any of them brings about."""

    causes: dict[Line, Distribution]
    """For each `Parent=state`, the distribution that it alone brings about."""
    leak: Distribution | None = None
    """The distribution with no cause present. Default: always the lowest state."""
    state: Name | None = None
    """The highest state, which is the first or the last listed. With it, the variable need not be `ordered`."""


class RankedSpec(Section):
    """An ordered variable that follows the weighted mean of its ordered parents, each on a scale from 0 to 1."""

    weights: dict[Name, Annotated[Real, Field(ge=-1e15, le=1e15)]]
    """The weight of each parent. A negative one pulls the other way."""
    variance: Positive
    """The variance round that mean, on the same scale."""


class GateSpec(Section):
    """A variable with two states that is a logical function of its parents. A list alone stands for `inputs`."""

    short: ClassVar[str] = "inputs"
    inputs: Many[Line]
    """Each `Parent=state` that counts as true. A parent's name alone means its state that reads as yes."""
    state: Name | None = None
    """The state that is true. Needed unless the names of the states make it plain, as `no` and `yes` do."""


class AtLeastSpec(Section):
    """A variable with two states that is true when enough of its parents are."""

    k: Annotated[int, Field(ge=1)]
    """How many it takes."""
    of: Many[Line]
    """Each `Parent=state` that counts as true. A parent's name alone means its state that reads as yes."""
    state: Name | None = None
    """The state that is true. Needed unless the names of the states make it plain, as `no` and `yes` do."""


class LogisticSpec(Section):
    """A variable with two states whose odds each cause multiplies. It needs `baseline` or `overall`."""

    odds_ratios: dict[Line, Positive]
    """For each `Parent=state`, its odds ratio against the states not listed, with the other parents held equal."""
    baseline: Fraction | None = None
    """The probability of `state` with no cause present."""
    overall: Fraction | None = None
    """The probability of `state` in the whole model."""
    state: Name | None = None
    """The state whose odds these are. Needed unless the names of the states make it plain, as `no` and `yes` do."""


class TableSpec(Section):
    """The expert's numbers for one variable. They fix its parents. Rows that they do not give are learned from data."""

    given: dict[Line, Distribution] = {}
    """Rows by their parents' states, as in `A=a, B=b`. `A=a, ...` is every row in which A is a."""
    p: Annotated[Distribution | Literal["unknown"], _OR_UNKNOWN] | None = None
    """Every row that `given` does not list. `unknown` leaves those rows open on purpose."""
    noisy_or: NoisyOrSpec | None = None
    """Generates the rows that `given` does not list."""
    noisy_max: NoisyMaxSpec | None = None
    """Generates the rows that `given` does not list."""
    ranked: RankedSpec | None = None
    """Generates the rows that `given` does not list."""
    logistic: LogisticSpec | None = None
    """Generates the rows that `given` does not list."""
    at_least: AtLeastSpec | None = None
    """True when `k` or more of its inputs are."""
    and_: GateSpec | None = Field(None, alias="and")
    """True when all its inputs are."""
    or_: GateSpec | None = Field(None, alias="or")
    """True when any of its inputs is."""
    strength: Annotated[Strength | dict[Line, Strength], _ONE_OR_BY_ROW] | None = None
    """The cases that each row is worth, or `fixed`, for all rows or by the keys of `given`. Default: the top one."""
    why: Name | None = None
    """The reason for these numbers."""
    source: Name | None = None
    """Who or what they come from."""
