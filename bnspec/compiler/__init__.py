"""Resolves names, finds every error, and lowers a spec to a plan."""
