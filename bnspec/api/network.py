"""`bnspec.Network`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import numpy as np
import pandas as pd

from bnspec.api import arguments
from bnspec.api.decision import Decision
from bnspec.core.diagnostics import Diagnostic, error
from bnspec.core.expressions import quantities
from bnspec.core.files import keep_apart
from bnspec.core.graph import edges_of, named_edges
from bnspec.core.model import Model
from bnspec.inference import answers
from bnspec.inference.decisions.following import answering, followed, predicting
from bnspec.inference.guesses import guessed_options, guesses, unguessed
from bnspec.inference.sensitivity import CellEffect, VariableEffect
from bnspec.pipeline.models import Opened, opened_model

if TYPE_CHECKING:
    import networkx as nx


States = Mapping[str, Any]
"""Variables with their states."""
Evidence: TypeAlias = "States | pd.Series[Any] | pd.DataFrame"
"""The same, or one row of a table."""


class Network:
    """A finished Bayesian network. Get one from `bnspec.read` or from a result."""

    def __init__(self, model: Model, opened: Opened | None = None) -> None:
        self._opened = opened = opened or opened_model(model)
        self._model, self._posterior, self._diagram = model, opened.posterior, opened.diagram
        self._sources = [path.resolve() for path in opened.inputs] if opened.posterior else []
        self._unknown = opened.unknown

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """Each variable's states."""
        return {variable.name: variable.states for variable in self._model.variables}

    @property
    def edges(self) -> list[tuple[str, str]]:
        """(parent, child) pairs."""
        return list(named_edges(self._model.variables, edges_of(self._model.graph)))

    @property
    def open_edges(self) -> list[tuple[str, str]]:
        """The edges whose direction neither the data nor the expert settled."""
        return list(named_edges(self._model.variables, sorted(self._model.open_edges)))

    @property
    def learned_edges(self) -> list[tuple[str, str]]:
        """The edges whose direction only the data gave. An edge that is neither open nor learned is stated."""
        return list(named_edges(self._model.variables, sorted(self._model.learned_edges)))

    @property
    def decisions(self) -> list[str]:
        """In the order in which they are made."""
        return [self._model.variables[d].name for d in self._diagram.decisions]

    @property
    def utilities(self) -> dict[str, pd.Series[float]]:
        """Each utility's worth, by the states of its parents."""
        return {
            u.name: pd.Series(u.values, self._index(u.parents) if u.parents else None, name=u.name, copy=True)
            for u in self._diagram.utilities
        }

    @property
    def warnings(self) -> list[Diagnostic]:
        """What was doubtful, changed or left out as it was read or built."""
        return list(self._opened.warnings)

    def table(self, variable: str) -> pd.DataFrame:
        """A row for each configuration of the parents, and a column a state."""
        v = arguments.variable(self._model.names, variable)
        if self._model.variables[v].decision:
            raise error("bad-decision", f"`{variable}` is a decision, so it has no table", hint="see `decide().policy`")
        parents = self._model.graph[v]
        return pd.DataFrame(
            self._model.tables[v], self._index(parents) if parents else None, self._index([v]), copy=True
        )

    def query(
        self,
        target: str | Sequence[str],
        given: Evidence | None = None,
        do: States | None = None,
        *,
        samples: int | None = None,
        interval: bool = False,
        seed: int = 0,
    ) -> pd.Series[float] | pd.DataFrame:
        """The distribution of a variable, or the joint one of several, as a Series by state.

        With `samples` it is a DataFrame of estimates and their standard errors, and with `interval` one of
        probabilities and their 90% credible intervals.
        """
        targets = arguments.variables(self._model.names, target)
        if not targets:
            raise arguments.bad("target", "one variable or more", target)
        query = arguments.query(self._model.names, targets, given, do, self._unknown)
        model, posterior = answering(self._opened.linked([query]), self._posterior, [query])
        samples = None if samples is None else arguments.whole("samples", samples, 1, answers.MAX_SAMPLES)
        interval, seed = arguments.flag("interval", interval), arguments.whole("seed", seed)
        is_plain = len(targets) == 1 and not (samples or interval)
        answers.refuse_unsettled(model, query)
        if is_plain and (plain := unguessed(model, query)):
            found = {"probability": plain[0]}
        else:
            found = answers.answer(
                model, query, posterior, samples=samples, interval=interval, seed=seed, compiled=True
            )
            arguments.warn(guesses(model, [] if samples else [query], compiled=not is_plain))
        if len(found) == 1:
            return pd.Series(found["probability"].ravel(), self._index(targets), name="probability", copy=False)
        return pd.DataFrame({name: values.ravel() for name, values in found.items()}, self._index(targets))

    @overload
    def evaluate(self, text: str, *, interval: Literal[False] = False, seed: int = 0) -> float: ...
    @overload
    def evaluate(self, text: str, *, interval: Literal[True], seed: int = 0) -> pd.Series[float]: ...
    def evaluate(self, text: str, *, interval: bool = False, seed: int = 0) -> float | pd.Series[float]:
        """The value of an expression, such as `P(C=c | do(A=a)) - P(C=c)`.

        With `interval` it is a Series of `value`, and `lower` and `upper` for its 90% credible interval.
        """
        from bnspec.compiler.checks import lower_expression

        if not isinstance(text, str):
            raise arguments.bad("text", "an expression such as `P(C=c | A=a)`", text)
        expression = lower_expression(self._model.names, text, utilities=self._diagram.utilities)
        terms = list(quantities(expression))
        model, posterior = answering(self._diagram, self._posterior, terms)
        found = answers.evaluate(
            model,
            expression,
            posterior,
            interval=arguments.flag("interval", interval),
            seed=arguments.whole("seed", seed),
            linked=self._opened.linked_each(terms),
        )
        arguments.warn(guesses(model, terms, compiled=True))
        return pd.Series(found, name=text) if interval else found["value"]

    def decide(self, given: Evidence | None = None, *, seed: int = 0) -> Decision:
        """The best policy, once `given` is known. A decision in `given` has been made."""
        evidence = arguments.query(self._model.names, (), given, None, self._unknown)
        solution = self._opened.solve(evidence)
        arguments.warn(guessed_options(solution))
        return Decision(solution, self._posterior, arguments.whole("seed", seed), self._index)

    def mpe(self, given: Evidence | None = None, do: States | None = None) -> tuple[dict[str, str], float]:
        """The likeliest joint states of the other variables, and their probability given these."""
        query = arguments.query(self._model.names, (), given, do, self._unknown)
        found = answers.explanation(answering(self._diagram, None, [query], whole=True)[0], query)
        return found.states, found.probability

    def sensitivity(
        self, target: str, state: Any, given: Evidence | None = None, do: States | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The variables whose observation, and the table cells whose change, would move P(target = state) most."""
        names = self._model.names
        v = arguments.variable(names, target)
        event = v, (arguments.state(names, v, state),)
        query = replace(arguments.query(names, (v,), given, do, self._unknown), events=(event,), listed=())
        (found,) = answers.sensitivities(answering(self._opened.linked([query]), None, [query], whole=True)[0], query)
        return _frame(VariableEffect, found.variables).set_index("variable"), _frame(CellEffect, found.cells)

    def predict(
        self,
        frame: pd.DataFrame,
        target: str | Sequence[str] | None = None,
        given: str | Sequence[str] | None = None,
        *,
        unknown: Literal["error", "missing"] | None = None,
        interval: bool = False,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The target's posterior in each row, from the row's other cells or those of them that are `given`.

        A list of targets adds a first level of columns, and `interval` one of `probability`, `lower` and `upper`.
        A row whose evidence is impossible is all zeros, and its label is in `attrs["impossible"]`, with a warning.
        The variables that have no column are in `attrs["absent"]`, with a warning.
        So are, in `attrs["guessed"]`, the rows whose answer rests on what no case shows.
        A number far outside the cases is a gap, with a warning, and `attrs["far"]` has its rows by variable.
        With `unknown="missing"`, a value that is no state is a gap, with a warning. The default is the spec's.
        """
        from bnspec.data.files.source import Source
        from bnspec.inference.predictions import Predictor

        if not isinstance(frame, pd.DataFrame):
            raise arguments.bad("frame", "a DataFrame", frame)
        if unknown not in ("error", "missing", None):
            raise arguments.bad("unknown", '"error" or "missing"', unknown)
        names = self._model.names
        if target is None and self._opened.network.target is not None:
            target = names.variables[self._opened.network.target].name
        if target is None or not (targets := arguments.variables(names, target)):
            raise arguments.bad("target", "one variable or more", target)
        model, posterior = predicting(self._diagram, self._posterior)
        predictor = Predictor(
            model,
            targets,
            None if given is None else arguments.variables(names, given),
            answers.for_intervals(posterior) if arguments.flag("interval", interval) else None,
            arguments.whole("seed", seed),
        )
        source = Source(frame=frame, unknown=unknown or self._unknown)
        batches = [found for _, _, found in predictor.posteriors(source)] if len(frame) else []
        zeros = 'they are all zeros, and listed in `attrs["impossible"]`'
        arguments.warn(replace(w, hint=zeros) if w.code == "impossible-evidence" else w for w in predictor.warnings)

        def joined(v: int, figure: str) -> pd.DataFrame:
            values = np.concatenate([np.empty((0, names.variables[v].size)), *(found[v][figure] for found in batches)])
            return pd.DataFrame(values, frame.index, self._index([v]), copy=False)

        def columns(v: int) -> pd.DataFrame:
            if not interval:
                return joined(v, "probability")
            return pd.concat({figure: joined(v, figure) for figure in ("probability", "lower", "upper")}, axis=1)

        if isinstance(target, str | Integral):
            result = columns(targets[0])
        else:
            result = pd.concat({names.variables[v].name: columns(v) for v in targets}, axis=1)
        result.attrs["impossible"] = frame.index[np.flatnonzero(~result.to_numpy().any(axis=1))].tolist()
        result.attrs["guessed"] = frame.index[predictor.guessed].tolist()
        result.attrs["far"] = {name: frame.index[rows].tolist() for name, rows in predictor.far.items()}
        result.attrs["absent"] = list(predictor.absent)
        return result

    def explain(self, row: Evidence, target: str, state: Any = None) -> pd.Series[float]:
        """Each finding's weight of evidence for a state of the target, in nats, with the largest in size first.

        It is what the finding adds to the state's log odds, given the other findings. The default is the likeliest.
        """
        from bnspec.inference.evidence import explain

        names = self._model.names
        v = arguments.variable(names, target)
        findings = arguments.query(names, (v,), row, None, self._unknown)
        code = None if state is None else arguments.state(names, v, state)
        weights = explain(answering(self._diagram, None, [findings], whole=True)[0], findings, code)
        index = pd.Index([names.variables[u].name for u in weights], name="variable")
        return pd.Series(list(weights.values()), index, float, name="weight")

    def sample(self, rows: int, seed: int = 0) -> pd.DataFrame:
        """Synthetic rows, with a categorical column for each variable that is not unidentified."""
        from bnspec.inference.sample import sample

        arguments.warn(own for own in self._opened.warnings if own.code == "unidentified")
        codes = sample(followed(self._diagram), arguments.whole("rows", rows, 0), arguments.whole("seed", seed))
        columns = {
            variable.name: pd.Categorical.from_codes(
                column, dtype=_dtype(variable.states, variable.ordered), validate=False
            )
            for v, (variable, column) in enumerate(zip(self._model.variables, codes, strict=True))
            if v not in self._model.support.unsettled
        }
        return pd.DataFrame(columns, copy=False)

    def save(self, path: str | os.PathLike[str]) -> list[Diagnostic]:
        """Writes the format that the extension names. Returns what that format made us rename or leave out."""
        from bnspec.report.outputs import save_network

        keep_apart(target := arguments.path(path), self._sources)
        return save_network(self._opened.network, target)

    def to_networkx(self) -> nx.DiGraph:
        """The graph. Each node has its `states`, and each edge whether it is `open`."""
        import networkx as nx

        graph, opened = nx.DiGraph(name=self.name), set(self.open_edges)
        graph.add_nodes_from((name, {"states": states}) for name, states in self.variables.items())
        graph.add_edges_from((*edge, {"open": edge in opened}) for edge in self.edges)
        return graph

    def __repr__(self) -> str:
        return f"<Network {self.name!r}: {len(self._model.variables)} variables, {len(self.edges)} edges>"

    def _repr_svg_(self) -> str:
        from bnspec.formats import NetworkFile
        from bnspec.report.drawing.pictures import network_picture

        return network_picture(NetworkFile.of(self._model, self._diagram.utilities)).svg

    def _index(self, variables: Sequence[int]) -> pd.Index[Any]:
        if len(variables) > 1:
            return pd.MultiIndex.from_product([self._index([v]) for v in variables])
        variable = self._model.variables[variables[0]]
        index = _levels(variable.states).view()
        index.name = variable.name
        return index


@lru_cache(4096)
def _levels(states: tuple[str, ...]) -> pd.Index[str]:
    """Making an index costs more than a small query."""
    return pd.Index(states)


@lru_cache(4096)
def _dtype(states: tuple[str, ...], ordered: bool) -> pd.CategoricalDtype:
    """Making one costs more than drawing a thousand cells."""
    return pd.CategoricalDtype(list(states), ordered)


def _frame(kind: type[VariableEffect | CellEffect], records: Iterable[object]) -> pd.DataFrame:
    return pd.DataFrame([vars(record) for record in records], columns=[field.name for field in fields(kind)])
