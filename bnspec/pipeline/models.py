"""Opens a MODEL: a network file in any format, or a spec, which is then built."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from bnspec.core.diagnostics import BnspecError, Diagnostic, Span
from bnspec.core.diagram import Diagram
from bnspec.core.executor import Executor
from bnspec.core.model import Model

if TYPE_CHECKING:
    from bnspec.formats import NetworkFile
    from bnspec.inference.decisions.solver import Solution
    from bnspec.inference.query import Query
    from bnspec.pipeline.build import Build
    from bnspec.pipeline.load import LoadedSpec
    from bnspec.pipeline.posterior import ModelPosterior
    from bnspec.pipeline.stored import StoredPosterior


@dataclass(frozen=True, eq=False)
class Opened:
    model: Model
    """Its decisions have no policy. `inference/decisions/following.py` gives the network to ask."""
    posterior: ModelPosterior | StoredPosterior | None
    """How sure the model is. Only a spec, or a file that bnspec built from one, tells."""
    warn: Callable[[], tuple[Diagnostic, ...]]
    inputs: tuple[Path, ...]
    """Every file that was read."""
    network: NetworkFile
    """The model with what else a network file can hold."""
    unknown: Literal["error", "missing"] = "error"
    """What a spec's `data` make of a value that is no state."""

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        """Some take work to find, so they wait until they are read."""
        return self.warn()

    @cached_property
    def diagram(self) -> Diagram:
        return Diagram(self.model, self.network.utilities)

    def linked(self, terms: Sequence[Query]) -> Diagram:
        """The diagram to ask, in which no effect is zero only because a search left out its link."""
        if self.model.barred is None or not any(term.do for term in terms):
            return self.diagram
        from bnspec.pipeline.links import as_stored
        from bnspec.pipeline.posterior import ModelPosterior

        return (self.posterior.linked if isinstance(self.posterior, ModelPosterior) else as_stored)(self.diagram, terms)

    def linked_each(self, terms: Sequence[Query]) -> dict[Query, Model]:
        """The network to ask for each term of an expression that needs links."""
        if self.model.barred is None or not any(term.do for term in terms):
            return {}
        from bnspec.inference.decisions.following import answering
        from bnspec.pipeline.links import by_term

        diagrams = by_term(lambda _, own: self.linked(own), self.diagram, terms)
        return {term: answering(own, None, [term])[0] for term, own in diagrams.items()}

    def solve(self, given: Query) -> Solution:
        """A network file whose diagram cannot be solved is refused at the line of its last decision."""
        from bnspec.inference.decisions.solver import solve

        try:
            return solve(self.diagram, given)
        except BnspecError as failure:
            found, last = failure.diagnostics[0], self.diagram.decisions[-1:]
            if last and self.network.spans and found.code in ("no-utility", "inference-too-large"):
                raise BnspecError(found.at(self.network.spans[last[0]])) from None
            raise


def is_spec(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def open_model(path: Path, executor: Executor) -> Opened:
    if not is_spec(path):
        from bnspec import formats

        network = formats.read(path)
        model, posterior = network.model(), None
        if network.spread:
            from bnspec.pipeline.stored import StoredPosterior

            old = network.baseline
            lacking = "its facts" if old and old.facts else "the doubt about its graph" * bool(old and old.searched)
            posterior = StoredPosterior(model, network.spread, Span(str(path)), lacking)
        return Opened(model, posterior, partial(tuple, network.warnings), (path,), network)
    from bnspec.pipeline.build import build_spec
    from bnspec.pipeline.load import load_spec

    loaded = load_spec(path, executor=executor)
    return opened_spec(loaded, build_spec(loaded, executor, explain=False))


def opened_model(model: Model) -> Opened:
    from bnspec.formats import NetworkFile

    model = Diagram.of(model).model
    return Opened(model, None, tuple, (), NetworkFile.of(model))


def opened_spec(loaded: LoadedSpec, built: Build) -> Opened:
    from bnspec.formats import NetworkFile
    from bnspec.pipeline.posterior import ModelPosterior

    # A row with a number as its `strength` has that, and its cases, as its experience. A fixed row has none.
    stated = [v for v, table in loaded.plan.knowledge.tables.items() if np.isfinite(table.strength).any()]
    experience = {v: np.nan_to_num(built.fit.ess[v] + built.fit.counts[v].sum(axis=1), posinf=0) for v in stated}
    network = replace(
        NetworkFile.of(built.diagram.model, built.utilities),
        experience=experience,
        target=loaded.plan.target,
        rejected=built.rejected,
        fitted_to_data=loaded.dataset is not None,
    )
    unknown = loaded.dataset.source.unknown if loaded.dataset else "error"
    posterior, warn = ModelPosterior(loaded.plan, built), partial(_warnings, loaded.warnings, built)
    return Opened(built.diagram.model, posterior, warn, loaded.inputs, network, unknown)


def _warnings(earlier: tuple[Diagnostic, ...], built: Build) -> tuple[Diagnostic, ...]:
    return (*earlier, *built.warnings, *built.rejections)
