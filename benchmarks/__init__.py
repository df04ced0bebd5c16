"""The commands behind every published figure. See docs/results.md and docs/speed.md."""
