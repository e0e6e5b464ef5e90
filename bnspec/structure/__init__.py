"""Graphs from data and from other graphs."""
