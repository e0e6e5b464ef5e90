"""One graph from several, after "A Novel Algorithm for Merging Bayesian Networks"."""

from bnspec.structure.merge.step import merge

__all__ = ["merge"]
