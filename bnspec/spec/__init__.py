"""The spec as text: YAML with positions, its fields, and the statement grammar."""
