"""`bnspec.Classifier`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bnspec.api import arguments
from bnspec.api.network import Network
from bnspec.cluster import open_executor
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import error, listing
from bnspec.core.model import Model
from bnspec.core.variable import Variable, number
from bnspec.data.drafting.draft import draft_frame
from bnspec.pipeline.build import build_spec
from bnspec.pipeline.load import load_spec
from bnspec.spec.document import Document, from_text, load

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data
except ImportError as failure:
    raise ImportError("`bnspec.Classifier` needs scikit-learn: install `bnspec[sklearn]`") from failure


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that builds a spec on the cases. With none it drafts one, as `init` does."""

    def __init__(self, spec: str | os.PathLike[str] | Mapping[str, Any] | None = None) -> None:
        self.spec = spec

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise ValueError("Classifier requires y to be passed, but the target y is None")
        frame, name, labels = self._frame(X, reset=True), getattr(y, "name", None), column_or_1d(y, warn=True)
        check_consistent_length(frame, labels)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if self.spec is None:
            if len(classes) < 2:
                raise ValueError("there is nothing to predict from cases of one class")
            heading = name if isinstance(name, str) and name.isidentifier() else "target"
            while heading.casefold() in {str(column).casefold() for column in frame}:
                heading += "_"
            frame[heading] = pd.Categorical.from_codes(codes, pd.Index(map(str, classes)))
            document = from_text(draft_frame(frame, heading))
        else:
            document = load(self.spec if isinstance(self.spec, Mapping) else arguments.path(self.spec))
            heading = _target_column(document, frame, name)
            frame[heading] = labels
        with open_executor() as executor:
            loaded = load_spec(document, frame, executor)
            built = build_spec(loaded, executor, explain=False)
        self.warnings_ = [*loaded.warnings, *built.warnings]
        self._model = built.model
        self._drafted = self.spec is None
        self._unknown = loaded.dataset.source.unknown if self.spec is not None and loaded.dataset else "missing"
        v = [variable.heading for variable in self._model.variables].index(heading)
        self.target_ = self._model.variables[v].name
        self.classes_, self._states = _classes(self._model, v, classes)
        return self

    @property
    def network_(self) -> Network:
        return Network(self._model)

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        for variable in self._model.variables if self._drafted else ():
            if variable.ordered and not variable.cuts and variable.heading in frame:
                frame[variable.heading] = _nearest(variable, frame[variable.heading])
        found = self.network_.predict(frame, self.target_, unknown=self._unknown)
        if rows := found.attrs["impossible"]:
            raise error("impossible-evidence", f"the model rules out the evidence of rows {listing(map(str, rows))}")
        return found.to_numpy()[:, self._states]

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """A DataFrame keeps its columns' types. Columns with no names are x0, x1 and so on."""
        is_frame = isinstance(X, pd.DataFrame) and X.size > 0
        cells = validate_data(
            self, X, reset=reset, skip_check_array=is_frame, dtype=None, ensure_all_finite="allow-nan"
        )
        names = getattr(self, "feature_names_in_", [f"x{k}" for k in range(self.n_features_in_)])
        return pd.DataFrame(cells).infer_objects().set_axis(list(names), axis=1).reset_index(drop=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _nearest(variable: Variable, cells: pd.Series[Any]) -> pd.Series[Any]:
    """Where the states are numbers, any other number becomes the nearest of them."""
    levels = {float(value): state for state in variable.states if (value := number(state)) is not None}
    if len(levels) < variable.size:
        return cells
    unseen = {cell: number(str(cell)) for cell in cells.dropna().unique() if variable.code(str(cell)) is None}
    moved = {
        cell: levels[min((abs(level - float(value)), level) for level in levels)[1]]
        for cell, value in unseen.items()
        if value is not None
    }
    return cells.astype(object).map(lambda cell: moved.get(cell, cell)) if moved else cells


def _target_column(document: Document, frame: pd.DataFrame, name: object) -> str:
    """That of the spec's `target`, else of the variable that `y` is named for, else of the one that `X` lacks."""
    spec = document.spec
    declared = {str(v): str(own.column or v) for v, own in spec.variables.items() if not own.hidden}
    if spec.target:
        return declared.get(str(spec.target), str(spec.target))
    if isinstance(name, str) and name not in frame and (not declared or name in {*declared, *declared.values()}):
        return declared.get(name, name)
    if len(lacking := [column for column in declared.values() if column not in frame]) != 1:
        raise error("bad-argument", "cannot tell which variable `y` holds", hint="give the spec a `target`")
    return lacking[0]


def _classes(model: Model, v: int, seen: NDArray[Any]) -> tuple[NDArray[Any], list[int]]:
    """Each state's label, sorted, and the states in that order. A state that no case has still gets its chance."""
    target = model.variables[v]
    labels = {arguments.state(model.names, v, label): label for label in seen.tolist()}
    if target.cuts or len(labels) < len(seen):
        raise error("bad-argument", f"each value of `y` must be a state of its own of `{target.name}`")
    for k, state in enumerate(target.states):
        if k in labels:
            continue
        if seen.dtype.kind in "OU":
            labels[k] = state
        elif number(state) is not None:
            labels[k] = seen.dtype.type(float(state))
        else:
            raise error("bad-argument", f"`y` has no case of `{state}`, so its label is unknown", hint="use the names")
    order = sorted(labels, key=labels.__getitem__)
    return np.array([labels[k] for k in order], None if seen.dtype.kind == "U" else seen.dtype), order
