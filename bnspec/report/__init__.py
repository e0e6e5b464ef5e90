"""Results as terminal text, HTML and drawings."""
