"""Runs and their folders, sweeps of them, and their reports."""
