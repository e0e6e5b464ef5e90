"""Forward sampling."""

from collections.abc import Iterator

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Codes, Floats, Ints
from bnspec.core.diagnostics import error
from bnspec.core.executor import checkpoint
from bnspec.core.graph import topological_order
from bnspec.core.jit import kernel
from bnspec.core.model import Model
from bnspec.data.coded import code_type

MAX_SAMPLE_CELLS = 2_000_000_000
_BATCH_CELLS = 1 << 22
_BLOCK_ROWS = 256


@kernel(steps=lambda uniforms, sizes, families: len(uniforms) * (sizes.sum() + len(families)) // 3)
def _draw(cumulative: Floats, families: Ints, sizes: Ints, uniforms: Floats, codes: Codes, first: int) -> None:
    """Fills the columns of `codes` from `first` on, one for each row of `uniforms`."""
    count = len(uniforms)
    cells = np.empty(count, np.int64)
    at = 0
    while at < len(families):
        v, offset, parents = families[at], families[at + 1], families[at + 2]
        for row in range(count):
            cells[row] = 0
        for k in range(parents):
            parent = families[at + 3 + k]
            states, size = codes[parent, first:], sizes[parent]
            for row in range(count):
                cells[row] = cells[row] * size + states[row]
        size, states = sizes[v], codes[v, first:]
        for row in range(count):
            cells[row], states[row] = offset + cells[row] * size, 0
        for k in range(size - 1):
            for row in range(count):
                states[row] += cumulative[np.uint64(cells[row] + k)] <= uniforms[row, np.uint64(v)]
        at += 3 + parents


def batches(model: Model, rows: int, seed: int) -> Iterator[Codes]:
    """Random cases, as (variables, rows) arrays. With one seed, fewer rows are the start of more."""
    # Dividing by the total makes the last sums exactly 1, so a state of probability zero is never drawn.
    sums = [table.cumsum(axis=1) for table in model.tables]
    cumulative = np.concatenate([(table / table[:, -1:]).ravel() for table in sums])
    offsets = np.cumsum([0, *(table.size for table in sums)]).tolist()
    graph, sizes = model.graph, np.array([variable.size for variable in model.variables], np.int64)
    families = np.array([n for v in topological_order(graph) for n in (v, offsets[v], len(graph[v]), *graph[v])])
    rng = seeds.generator(seed, "sample")
    step = max(_BLOCK_ROWS, _BATCH_CELLS // len(sizes))
    for start in range(0, rows, step):
        checkpoint()
        codes = np.empty((len(sizes), min(step, rows - start)), code_type(model.variables))
        for first in range(0, codes.shape[1], _BLOCK_ROWS):
            uniforms = rng.random((min(_BLOCK_ROWS, codes.shape[1] - first), len(sizes)))
            _draw(cumulative, families, sizes, uniforms, codes, first)
        yield codes


def sample(model: Model, rows: int, seed: int) -> Codes:
    """The rows of `batches`, as one array."""
    if rows * len(model.variables) > MAX_SAMPLE_CELLS:
        raise error(
            "sample-too-large",
            f"{rows:,} rows of {len(model.variables):,} variables are more than {MAX_SAMPLE_CELLS:,} cells",
            hint="`bnspec sample --out FILE` writes any number of rows without holding them in memory",
        )
    codes, start = np.empty((len(model.variables), rows), code_type(model.variables)), 0
    for batch in batches(model, rows, seed):
        codes[:, start : start + batch.shape[1]] = batch
        start += batch.shape[1]
    return codes
