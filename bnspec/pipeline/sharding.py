"""Reads a glob's files on a cluster's workers, and leaves the cases there."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bnspec.core.cases import Cases
from bnspec.core.diagnostics import BnspecError
from bnspec.core.files import sha256
from bnspec.core.shards import Shards
from bnspec.core.variable import Variable
from bnspec.formats.tables.cases import read_cases
from bnspec.formats.tables.source import Source
from bnspec.pipeline.cluster import Cluster


class _Shard(NamedTuple):
    digest: str
    cases: Cases | None
    """None for a file with a header alone."""


def read_shards(cluster: Cluster, source: Source, variables: Sequence[Variable], **options: Any) -> Cases | Shards:
    """As `read_cases`. States that are not declared depend on all files at once, so such data are read here."""
    if len(source.paths) < 2 or options.get("discover") or not all(variable.states for variable in variables):
        return read_cases(source, variables, **options)
    held = cluster.submit(partial(_read, source, variables, options), [path.absolute() for path in source.paths])
    digests, counts, gaps = zip(*cluster.results(cluster.submit(_describe, held), "reading shards"), strict=True)
    held = [future for future, count in zip(held, counts, strict=True) if count]
    if not held:
        return read_cases(source, variables, **options)
    missing = tuple(map(sum, zip(*filter(None, gaps), strict=True)))
    return Shards(
        variables=tuple(variables),
        count=sum(counts),
        gaps=missing,
        countable=not any(missing) and not options.get("bins"),
        digests=dict(zip(source.paths, digests, strict=True)),
        each=lambda function: cluster.results(cluster.submit(partial(_apply, function), held), "visiting shards"),
    )


def _read(source: Source, variables: Sequence[Variable], options: dict[str, Any], path: Path) -> _Shard:
    try:
        return _Shard(sha256(path), read_cases(replace(source, paths=(path,)), variables, **options, jobs=1))
    except BnspecError as failure:
        if failure.diagnostics[0].code == "no-rows":
            return _Shard(sha256(path), None)
        raise


def _describe(shard: _Shard) -> tuple[str, int, list[int]]:
    if shard.cases is None:
        return shard.digest, 0, []
    return shard.digest, shard.cases.count, [shard.cases.missing(v) for v in range(len(shard.cases.variables))]


def _apply(function: Callable[[Any], Any], shard: _Shard) -> Any:
    return function(shard.cases)
