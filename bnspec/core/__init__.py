"""The types that every layer shares: variables, graphs, models, coded data and diagnostics."""
