"""The figures for recipe=transfer in docs/results.md, on real photos."""
