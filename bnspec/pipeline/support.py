"""Finds the rows behind an answer that neither the cases nor the spec settle, so that no guess passes for a finding."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import BnspecError, Diagnostic, Origin, Span, warning
from bnspec.core.expressions import Comparison, Sum
from bnspec.core.model import Model
from bnspec.core.quoting import quote
from bnspec.core.tables import row_names
from bnspec.inference.exact import posterior
from bnspec.inference.query import Query
from bnspec.parameters.facts.records import Fact
from bnspec.pipeline.build import Build

_NO_CASES, _MUCH = 0.5, 0.1


def empty_rows(plan: Plan, built: Build, model: Model, terms: Sequence[Query]) -> Iterator[Diagnostic]:
    """For the tables in which much of a term's weight falls on rows with no case and no knowledge.

    `model` answers the terms. It may have a policy, or links that the build lacks.
    """
    knowledge, variables, graph = built.knowledge, model.variables, model.graph
    done = {*knowledge.by_child, *(v for fact in plan.facts for v in fact.bears_on(graph))}
    for term in terms if built.count else ():
        for v in sorted(Fact(Origin("", Span("")), Comparison((Sum(((1.0, term),)),), ())).bears_on(graph) - done):
            if variables[v].decision or variables[v].size == 1 or not graph[v] or graph[v] != built.model.graph[v]:
                continue
            unwritten = np.isnan(knowledge.expert_rows(variables, graph, v)[:, 0])
            empty = unwritten & (built.fit.counts[v].sum(axis=1) < _NO_CASES)
            for estimate in (each for each in knowledge.estimates if each.child == v):
                empty[estimate.rows(variables, graph[v])] = False
            if not empty.any():
                continue
            with suppress(BnspecError):  # Answering will say so.
                shares = posterior(model, graph[v], dict(term.given), dict(term.do)).ravel() * empty
                if shares.sum() >= _MUCH:
                    done.add(v)
                    given = row_names(variables, graph[v], int(shares.argmax()))
                    row = ", ".join(f"{quote(name)}={quote(state)}" for name, state in given.items())
                    message = f"{shares.sum():.0%} of this rests on rows of `{variables[v].name}` that no case shows"
                    hint = "the number there is a guess: see `--interval`, or bound it under `constraints`"
                    yield warning("no-cases", f"{message}, such as `{row}`", hint=hint)
