"""Questions to a finished model."""
