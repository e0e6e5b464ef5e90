"""The kinds of value that a spec's keys take, and a statement in a list, alone or beside the reason for it."""

from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from bnspec.core.diagnostics import Origin
from bnspec.core.variable import number
from bnspec.spec.published import rejoined
from bnspec.spec.text import Text

Element = TypeVar("Element")


class Section(BaseModel):
    """A mapping with fixed keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )
    short: ClassVar[str] = ""
    """The key whose value may stand for the whole mapping."""

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, value: Any) -> Any:
        if isinstance(value, dict):
            keys = cls.keys()
            return {key: item for key, item in value.items() if item is not None or key not in keys}
        if value is None:
            return {}
        return {cls.short: value} if cls.short else value

    @classmethod
    def keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.__pydantic_fields__.items()]

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core_schema)
        whole = handler.resolve_ref_schema(schema)
        if "properties" in whole:
            forms = [dict(whole)]
            if cls.short:
                forms.append(whole["properties"][cls.short])
            if "required" not in whole and cls.__name__ != "Spec":
                forms.append({"type": "null"})
            if len(forms) > 1:
                whole.clear()
                whole["anyOf"] = forms
        return schema


def _text(value: object) -> Text:
    if not isinstance(value, Text):
        raise ValueError("expected text here")
    return value


def _probability(value: object) -> object:
    if isinstance(value, str):
        top, _, bottom = value.replace("%", "/100").partition("/")
        above, below = number(top), number(bottom)
        if above is not None and below:
            return float(above / below)
    return value


def _strength(value: object) -> float:
    if value == "fixed":
        return float("inf")
    cases = number(value) if isinstance(value, str) else None
    if cases is None or not 1e-9 <= cases <= 1e15:
        raise ValueError("expected a number of cases above 0, or `fixed`")
    return float(cases)


# The schemas allow whatever an editor's YAML makes of `no`, `1`, `null` and `1e-3`.
Name = Annotated[Text, PlainValidator(_text), WithJsonSchema({"type": ["string", "number", "boolean", "null"]})]
Line = Annotated[Text, PlainValidator(_text), WithJsonSchema({"type": "string"})]
_NUMERIC = WithJsonSchema({"type": ["number", "string"]})
Real = Annotated[float, _NUMERIC]
Positive = Annotated[float, Field(gt=0, le=1e15), _NUMERIC]
Probability = Annotated[float, Field(ge=0, le=1), BeforeValidator(_probability), _NUMERIC]
Confidence = Annotated[float, Field(gt=0, le=1), BeforeValidator(_probability), _NUMERIC]
Fraction = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_probability), _NUMERIC]
Strength = Annotated[float, PlainValidator(_strength), _NUMERIC]
Many = Annotated[list[Element], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])]
"""A list, of which a single item may be written alone."""


class Item(Section):
    statement: Line
    why: Name | None = None
    """The reason for it."""
    source: Name | None = None
    """Who or what it comes from."""

    @model_validator(mode="before")
    @classmethod
    def _rejoin(cls, value: Any) -> Any:
        return rejoined(value)

    @property
    def origin(self) -> Origin:
        return Origin(self.statement.strip(), self.statement.span(), str(self.why or ""), str(self.source or ""))


class EdgeItem(Item):
    """An item of `required` or `forbidden`. A statement alone stands for `edge`."""

    short: ClassVar[str] = "edge"
    statement: Line = Field(alias="edge")
    """Edges, such as `A, B -> C`."""


class BeliefItem(EdgeItem):
    """An item of `edges`. A statement alone stands for `edge`."""

    confidence: Confidence | None = None
    """The expert's probability that the statement is true. Default: 0.9. In `edges`, 1 makes it a rule."""


class ConstraintItem(Item):
    """An item of `constraints`. A statement alone stands for `constraint`."""

    short: ClassVar[str] = "constraint"
    statement: Line = Field(alias="constraint")
    """A linear statement on the cells of one table, or an influence."""


class FactItem(Item):
    """An item of `facts`. A statement alone stands for `fact`."""

    short: ClassVar[str] = "fact"
    statement: Line = Field(alias="fact")
    """A comparison of queries, such as a range for a prevalence, a predictive value or an odds ratio."""


class CheckItem(Item):
    """An item of `checks`. A statement alone stands for `check`."""

    short: ClassVar[str] = "check"
    statement: Line = Field(alias="check")
    """A statement on the finished model."""
