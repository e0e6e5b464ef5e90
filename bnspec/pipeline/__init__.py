"""Runs a plan and evaluates what it built."""
