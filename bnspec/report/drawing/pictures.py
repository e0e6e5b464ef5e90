"""Pictures of one network and of two, and their files."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path

from bnspec.core.diagnostics import BnspecError, Diagnostic, error, warning
from bnspec.core.diagram import Diagram, Utility, with_utilities
from bnspec.core.files import write_files
from bnspec.core.graph import Edge, edge_changes, edges_of
from bnspec.core.model import Model
from bnspec.core.variable import Variable
from bnspec.formats import NetworkFile
from bnspec.inference.decisions.following import followed
from bnspec.inference.marginals import Marginals, prior_marginals
from bnspec.report.drawing.svg import BLUE, FONTS, OCHRE, PLAIN, RED, Arrow, Card, Drawing, Pen, draw

MOST_WITH_BARS = 150
"""In a larger network, bars would crowd out the graph."""
_MOST_PIXELS, _LONGEST_SIDE = 40_000_000, 30_000


def network_picture(network: NetworkFile) -> Drawing:
    """With bars when the network has all its tables."""
    shares = None
    if 0 < len(network.variables) <= MOST_WITH_BARS and all(table is not None for table in network.tables):
        shares = best_marginals(Diagram(network.model(), network.utilities))
    cards, arrows = diagram_cards(network.variables, network.utilities, shares, network.support.unsettled)
    arrows |= {edge: Arrow(open=edge in network.open_edges) for edge in edges_of(network.graph)}
    return draw(network.name, cards, arrows)


def best_marginals(diagram: Diagram, seed: int = 0) -> Marginals | None:
    """Under the best policy. None if there are decisions and that cannot be found."""
    try:
        return prior_marginals(followed(diagram), seed)
    except BnspecError:
        return None


def diagram_cards(
    variables: Sequence[Variable], utilities: Sequence[Utility], shares: Marginals | None, unsettled: Collection[int]
) -> tuple[list[Card], dict[Edge, Arrow]]:
    """A card for each variable and then each utility, and the arrows into the utilities."""
    nodes, graph = with_utilities(variables, ((),) * len(variables), utilities)
    bars = shares.states if shares and len(variables) <= MOST_WITH_BARS else [None] * len(variables)
    cards = [Card(x, None if v in unsettled else bars[v]) for v, x in enumerate(variables)]
    cards += [Card(node, utility=True) for node in nodes[len(variables) :]]
    return cards, dict.fromkeys(edges_of(graph), Arrow())


def pair_picture(old: Model, new: Model, names: tuple[str, str]) -> Drawing:
    """Both graphs in one, matched by their variables' names."""
    removed, added = Pen(f"Only in {names[0]}", RED, "6 4"), Pen(f"Only in {names[1]}", BLUE, double=True)
    turned = Pen(f"Reversed; drawn as in {names[1]}", OCHRE, "2 3")
    variables: dict[str, Variable] = {variable.name: variable for variable in (*old.variables, *new.variables)}
    index = {name: v for v, name in enumerate(variables)}

    def edges(network: Model) -> dict[Edge, bool]:
        at = [index[variable.name] for variable in network.variables]
        return {(at[a], at[b]): (a, b) in network.open_edges for a, b in edges_of(network.graph)}

    before, after = edges(old), edges(new)
    gained, lost, flipped = edge_changes(before.keys(), after.keys())
    changed = dict.fromkeys(gained, added) | dict.fromkeys(flipped, turned)
    arrows = {edge: Arrow(changed.get(edge, Pen("In both")), unsettled) for edge, unsettled in after.items()}
    arrows |= {edge: Arrow(removed, unsettled) for edge, unsettled in before.items() if edge in lost}
    first, second = ({variable.name for variable in network.variables} for network in (old, new))
    pens = dict.fromkeys(first - second, removed) | dict.fromkeys(second - first, added)
    cards = [Card(variable, pen=pens.get(name, PLAIN)) for name, variable in variables.items()]
    return draw(" and ".join(names), cards, arrows)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in (".svg", ".png")


def save_picture(drawing: Drawing, path: Path) -> list[Diagnostic]:
    """Returns what a PNG lacks."""
    if not is_picture(path):
        raise error("unknown-format", f"cannot tell how to draw `{path.name}`", hint="use `.svg` or `.png`")
    raw, notes = _png(drawing) if path.suffix.lower() == ".png" else (drawing.svg.encode() + b"\n", [])
    write_files({path: raw})
    return notes


def _png(drawing: Drawing) -> tuple[bytes, list[Diagnostic]]:
    from resvg_py import svg_to_bytes

    # Where it finds no font, the renderer leaves all text out without a word.
    probe = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9"><text y="9" font-family="{FONTS}">%s</text></svg>'
    )
    if svg_to_bytes(probe % "A") == svg_to_bytes(probe % ""):
        hint = "write `.svg`, or install the DejaVu, Liberation or Noto fonts"
        raise error("no-font", "this machine has no font to draw names with", hint=hint)
    sides = drawing.width, drawing.height
    zoom = min(2.0, math.sqrt(_MOST_PIXELS / math.prod(sides)), _LONGEST_SIDE / max(sides))
    shrunk = warning("picture-shrunk", "the picture is too large for its names to be read", hint="write `.svg`")
    return svg_to_bytes(drawing.svg, zoom=zoom), [shrunk] * (zoom < 0.6)
