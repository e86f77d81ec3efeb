"""The chart of the README: whole jobs at even steps of rank, from the best to the worst."""

from statistics import median
from typing import NamedTuple
from xml.etree import ElementTree as ET

import numpy as np

from compare.figures.blocks import speed_ups, times
from compare.figures.pages import DOCS
from compare.figures.results import Results
from compare.row import Row

FILE = DOCS / "speed-ups.svg"
MOST_BARS = 15
# The background is the page's own, so the colours must show on white and on black.
INK, WIN, LOSS = "#737d87", "#2f81f7", "#e5632e"
STYLE = {
    "font.size": 10.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "ytick.labelcolor": INK,
    # The reader's font may be wider.
    "figure.constrained_layout.w_pad": 0.2,
    "svg.fonttype": "none",
    "svg.hashsalt": "gramian",
}


class Chart(NamedTuple):
    title: list[str]
    tasks: list[str]
    labels: list[str]
    ratios: list[float]

    def is_drawn(self) -> bool:
        drawn = [text.text for text in ET.parse(FILE).iterfind(".//{*}text")]
        return drawn == [*self.tasks, *self.labels, *self.title]

    def draw(self) -> None:
        import matplotlib as mpl
        from matplotlib.figure import Figure

        lengths = np.log10(self.ratios)
        with mpl.rc_context(STYLE):
            figure = Figure(figsize=(9.5, 0.8 + 0.3 * len(lengths)), layout="constrained")
            axes = figure.subplots()
            colours = np.where(lengths < 0, LOSS, WIN)
            axes.barh(range(len(lengths)), lengths, 0.66, color=colours, tick_label=self.tasks)
            axes.axvline(0, color=INK, linewidth=0.8)
            for place, (length, label) in enumerate(zip(lengths, self.labels, strict=True)):
                start = max(length, 0), place
                axes.annotate(label, start, (5, 0), textcoords="offset points", va="center")
            left, right = min(lengths.min(), 0), max(lengths.max(), 0.5)
            limits = {"xlim": (left, 1.5 * right - 0.5 * left), "ylim": (len(lengths) - 0.5, -0.5)}
            axes.set(xticks=[], frame_on=False, **limits)
            axes.tick_params(length=0, pad=8)
            figure.suptitle("\n".join(self.title), size=11, weight="bold")
            figure.savefig(FILE, transparent=True, metadata={"Date": None})


def plan(jobs: list[Row], results: Results) -> Chart:
    ranked = speed_ups(jobs, results)
    steps = np.linspace(0, len(ranked) - 1, min(MOST_BARS, len(ranked)))
    shown = [ranked[round(step)] for step in steps]
    ratios = [ratio for ratio, _ in ranked]
    title = [
        "gramian's speed as a multiple of its peer's: real data, default arguments, log scale",
        (
            f"{len(shown)} of {len(ranked)} jobs, evenly from best to worst. Of all, the median is "
            f"{times(median(ratios))}, and {sum(ratio < 1 for ratio in ratios)} are slower."
        ),
    ]
    return Chart(
        title,
        [row.title.replace("`", "") for _, row in shown],
        [f"{times(ratio)} {results.outcome(row).peer.rpartition(', ')[0]}" for ratio, row in shown],
        [ratio for ratio, _ in shown],
    )
