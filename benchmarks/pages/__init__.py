"""The tables and plots of the README and the docs, made from the files under results/."""
