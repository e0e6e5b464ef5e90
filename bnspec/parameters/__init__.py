"""Tables from counts, under constraints."""
