"""The steps of a pipeline and their options."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

from bnspec.spec.fields import Fraction, Many, Name, Positive, Real, Section
from bnspec.spec.items import EdgeItem

Score = Literal["auto", "bic", "aic", "bdeu", "qnml"]
FitMethod = Literal["posterior", "camap", "ml", "map", "me", "cml", "cme", "qmap"]
StepName = Literal["learn", "decompose", "merge", "fit"]
PipelineName = Literal["fit", "learn", "merge", "decompose", "camap"]


class GraphOptions(Section):
    score: Score = "auto"
    """What the search maximises."""
    effort: Literal["normal", "quick", "thorough"] = "normal"
    """How long the search goes on."""
    bootstrap: Annotated[int, Field(ge=0, le=100_000)] = 0
    """Repeats the step on this many resamples, and reports how often each edge and direction appears."""
    name: Name | None = Field(None, alias="as")
    """What `merge` calls the result. Default: `learned`; `decomposed` beside a `learn`; `merged` for a merge."""


class LearnOptions(GraphOptions):
    """Learns a graph from the data."""

    method: Literal["search", "hill_climb"] = "search"
    """A search over node orders, or plain hill climbing over edges."""
    forbidden: Many[EdgeItem] = []
    """Edges that this step alone must not use."""


class DecomposeOptions(GraphOptions):
    """Learns a graph from the data, by parts."""

    combine: Literal["two_stage", "rules"] = "two_stage"
    """How the parts are joined."""
    leaves: Literal["search", "bpso"] = "search"
    """How each part is learned."""
    refine: bool = True
    """Hands the result to the search as its start. Without it, the step is the published algorithm."""
    alpha: Fraction = 0.01
    """The level of the independence tests."""
    leaf_size: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """A part of at most this many variables is not split further."""
    forbidden: Many[EdgeItem] = []
    """Edges that this step alone must not use."""


NodeScore = Annotated[
    Annotated[Literal[Score, "prediction_error"], Tag("<word>")]
    | Annotated[dict[Name, dict[Name, Real]], Tag("<mapping>")],
    Discriminator(lambda value: "<mapping>" if isinstance(value, dict) else "<word>"),
]


class MergeOptions(GraphOptions):
    """Makes one graph from two or more."""

    inputs: Many[Name] | None = None
    """The graphs to merge: `expert`, a name in `networks`, or an earlier step's. Default: all of them."""
    strategy: Literal["greedy", "exact"] = "greedy"
    """Takes nodes by falling score difference, or finds the best acyclic choice."""
    node_score: NodeScore | None = None
    """A `score`, `prediction_error` (the default without `refine`), or numbers by input and node; lower is better."""
    refine: bool = True
    """Hands the result to the search, with the inputs' edges as a prior. Without it, the step is the published one."""


class FitOptions(Section):
    """Fits the tables."""

    method: FitMethod = "posterior"
    """The estimator. `ml`, `map` and `me` cannot honour constraints."""
    ess: Positive | None = None
    """The prior's weight in cases a row. Default: the method's own rule."""


class StepSpec(Section):
    """One step: its name, or `name: {options}`."""

    learn: LearnOptions | None = None
    decompose: DecomposeOptions | None = None
    merge: MergeOptions | None = None
    fit: FitOptions | None = None


def _step(value: Any) -> Any:
    value = {value: None} if isinstance(value, str) else value
    if not isinstance(value, dict) or len(value) != 1:
        raise ValueError("a step is one name, or one name with its options indented below it")
    return {name: options or {} for name, options in value.items()}


Step = Annotated[StepSpec, BeforeValidator(_step, json_schema_input_type=StepName | StepSpec)]
Pipeline = Annotated[
    Annotated[PipelineName, Tag("<word>")] | Annotated[list[Step], Tag("<list>")],
    Discriminator(lambda value: "<word>" if isinstance(value, str) else "<list>"),
]
