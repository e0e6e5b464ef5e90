"""What only a build shows of a hidden variable: that its states could be exchanged."""

from collections.abc import Sequence

from bnspec.compiler.hidden import Labelling, Relabelling
from bnspec.core.diagnostics import error, listing
from bnspec.core.graph import ancestors
from bnspec.core.knowledge import TableKnowledge
from bnspec.core.model import Model
from bnspec.parameters.constraints.linear import expand
from bnspec.parameters.facts.records import Fact
from bnspec.spec.document import Document

_TOLERANCE = 1e-9


def check_labels(
    document: Document, model: Model, knowledge: TableKnowledge, facts: Sequence[Fact], hidden: Sequence[str]
) -> None:
    variables, graph = model.variables, model.graph
    unseen = {model.names.index[name] for name in hidden}
    said = Labelling(variables, graph, knowledge, unseen)

    def allows(child: int, relabelling: Relabelling) -> bool:
        cells = said.moved(model.tables[child], (*graph[child], child), relabelling).ravel()
        for constraint in knowledge.by_child.get(child, ()):
            for factors, bound, equal in expand(variables, graph[child], constraint):
                excess = sum(factor * cells[cell] for cell, factor in factors.items()) - bound
                if (abs(excess) if equal else excess) > _TOLERANCE:
                    return False
        return said.same_rows(child, relabelling)

    def meets_facts(relabelling: Relabelling) -> bool:
        from bnspec.parameters.facts.solver import as_in, is_met

        moved = (
            said.moved(table, (*graph[v], v), relabelling).reshape(table.shape) for v, table in enumerate(model.tables)
        )
        other = Model(model.name, variables, graph, tuple(moved))
        # The cases may have moved a published figure.
        return all(is_met(as_in(own, model) if own.interval else own, other) for own in facts)

    # With no case below it, a variable keeps its prior whatever the seed.
    for v in sorted(unseen & ancestors(graph, set(range(len(graph))) - unseen)):
        for relabelling in said.relabellings(v):
            children = (child for u in relabelling for child in (u, *said.children[u]))
            if all(allows(child, relabelling) for child in children) and (not facts or meets_facts(relabelling)):
                name, states = variables[v].name, listing(variables[v].states[k] for k in sorted(relabelling[v]))
                message = f"the fitted tables meet the spec just as well with the states {states} of `{name}` exchanged"
                raise error("interchangeable-states", message, document.span("variables", name), hint=said.remedy(v))
