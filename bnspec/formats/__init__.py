"""Data files and network files, in and out."""
