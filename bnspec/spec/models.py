"""The keys of a spec. The docstrings here are the schema's descriptions and the reference page."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from bnspec.spec.data import DataSpec
from bnspec.spec.decisions import ScenarioSpec, UtilitySpec
from bnspec.spec.experts import ExpertSpec
from bnspec.spec.fields import (
    BeliefItem,
    CheckItem,
    Confidence,
    ConstraintItem,
    EdgeItem,
    FactItem,
    Line,
    Many,
    Name,
    Probability,
    Section,
    Strength,
)
from bnspec.spec.steps import Pipeline
from bnspec.spec.tables import TableSpec
from bnspec.spec.variables import VariableSpec
from bnspec.spec.words import Words

Tier = Annotated[Many[Name], WithJsonSchema({"type": ["array", "string"]})]


class GraphSpec(Section):
    """A graph that someone believes in. A list alone stands for `edges`."""

    short: ClassVar[str] = "edges"
    edges: Many[BeliefItem] = []
    """Statements such as `A -> B`, `A, B -> C`, `A -> B -> C` and `no edge A -> B`."""
    file: Line | None = None
    """A network or graph file to read the edges from, relative to the spec."""
    confidence: Confidence | None = None
    """The probability of each edge that states none of its own. Default: 0.9."""


class StructureSpec(Section):
    """Rules that no step overrules."""

    required: Many[EdgeItem] = []
    """Edges that the model must have."""
    forbidden: Many[EdgeItem] = []
    """Edges that it must not have. `*` is every other variable."""
    tiers: list[Tier] = []
    """Groups of variables in causal order: no edge runs to an earlier tier. A tier `...` holds all the rest."""
    max_parents: Annotated[int, Field(ge=0, le=10_000)] | None = None
    """The most parents that a variable may have."""
    trust_learned_directions: bool = False
    """Whether `do` may rest on directions that only the data gave. Otherwise each edge at its variable is stated."""


class CopySpec(Section):
    """Edges that could as well be at a copied column."""

    holder: Name
    """The variable that has them."""
    other: Name
    """Its copy."""
    edges: Many[EdgeItem]
    """The edges in doubt."""


class UnstatedSpec(Section):
    """What nobody has stated of `edges` that a search found. `bnspec convert` writes it."""

    open_edges: Many[EdgeItem] = []
    """Edges that could as well run the other way."""
    learned_edges: Many[EdgeItem] = []
    """Edges whose direction only the data gave."""
    copies: list[CopySpec] = []
    """Edges that could as well be at a copied column."""
    missing_links: bool = False
    """Whether an edge that the graph lacks, and `structure` allows, may only have been missed."""


class DriftSpec(Section):
    """How far a model may move from its lock file."""

    probability: Probability | None = None
    """How far any cell may move. Default: not at all by an edit, and by new cases as far as sampling explains."""
    edges: Annotated[int, Field(ge=0)] | None = None
    """How many edges may be gained, lost or reversed. Default: none by an edit, and any by new cases."""


class Spec(Section):
    """A discrete Bayesian network. It needs `bnspec`, and `variables` or `data`."""

    bnspec: Annotated[Literal["1"], BeforeValidator(str), WithJsonSchema({"enum": [1, "1"]})]
    """The version of the spec language: 1."""
    name: Name | None = None
    """The model's name. Default: the file's stem."""
    description: Name | None = None
    """What the model is for."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Seeds every random choice."""
    variables: dict[Name, VariableSpec] = {}
    """The variables, by name."""
    data: DataSpec | None = None
    """The cases."""
    target: Name | None = None
    """The variable that the model is to predict. Automatic bins, a learned graph and the tables are chosen for it."""
    edges: GraphSpec | None = None
    """The expert's graph. With no structure step it is the model's graph; otherwise the data may overrule it."""
    unstated: UnstatedSpec | None = None
    """What nobody has stated of `edges`, where a search found them."""
    structure: StructureSpec | None = None
    """Hard rules for the graph."""
    networks: dict[Name, GraphSpec] = {}
    """More graphs for `merge`, by name. Each has an opinion only on the variables that it mentions."""
    constraints: Many[ConstraintItem] = []
    """Statements that the tables must meet."""
    facts: Many[FactItem] = []
    """Statements on the whole model, which the fit makes true. They add no edge."""
    experts: dict[Name, ExpertSpec] = {}
    """A panel, by name. The weighted mixture of their opinions is the prior of each row that they estimate."""
    words: Words = {}
    """What `P(...) is WORD` means: `ipcc`, or each word with its range, as in `rare: 0.1% to 1%`."""
    tables: dict[Name, TableSpec] = {}
    """The expert's numbers, by variable."""
    strength: Strength | None = None
    """The default strength of every table."""
    utilities: dict[Name, UtilitySpec] = {}
    """What outcomes and decisions are worth, by name. They add up."""
    scenarios: dict[Name, ScenarioSpec] = {}
    """Settings to compare, by name. Each is compared with the first."""
    outputs: Many[Line] = []
    """Expressions to work out under each scenario. Default, with scenarios: `E(utility)`."""
    pipeline: Pipeline | None = None
    """Steps, or `fit`, `learn`, `merge`, `decompose` or `camap`. Default: `fit` with `edges`, else `learn`."""
    checks: Many[CheckItem] = []
    """Statements that the finished model is tested against."""
    folds: Annotated[int, Field(ge=2, le=1000)] = 5
    """The folds of cross-validation, for metrics when there is no `data.test`."""
    drift: DriftSpec | None = None
    """How far the model may move from its lock file."""
