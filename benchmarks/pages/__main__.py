"""Rewrite every generated table, and draw the plots."""

from benchmarks.pages.blocks import PAGES, filled
from benchmarks.pages.plots import draw_all
from benchmarks.processes import CHECKOUT

if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page.read_text("utf-8")), "utf-8")
    draw_all(CHECKOUT / "docs")
