"""Draw docs/speed-ups.svg from the rows of docs/performance.md whose task has a part in bold."""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1]
HEADLINE = re.compile(
    r"^\|[^|]*?\*\*(.+?)\*\*[^|]*\|[^|]*\|([^|]*)\|\s*([\d.]+)×\s*\|$", re.MULTILINE
)
TIME = re.compile(r"[\d.][\d.,]* [µm]?s\b")
# The background is the page's own, so both colours must show on white and on black.
INK, BAR = "#737d87", "#2f81f7"
STYLE = {
    "font.size": 11,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "ytick.labelcolor": INK,
    # The reader's font may be wider.
    "figure.constrained_layout.w_pad": 0.2,
    "svg.fonttype": "none",
    "svg.hashsalt": "gramian",
}


def headlines():
    """Return each headline's task, peer and speed-up, the largest first."""
    rows = HEADLINE.findall((DOCS / "performance.md").read_text("utf-8"))
    if not rows:
        raise ValueError("performance.md has no row like | **Task** | 1 ms | Peer, 2 ms | 2.0× |")
    plain = [
        (task.replace("`", ""), TIME.sub("", peer).replace("`", "").strip(" ,"), figure)
        for task, peer, figure in rows
    ]
    return sorted(plain, key=lambda row: -float(row[2]))


def draw(rows):
    tasks, peers, figures = zip(*rows, strict=True)
    lengths = [float(figure) for figure in figures]
    figure = Figure(figsize=(9, 0.5 + 0.34 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(range(len(rows)), lengths, 0.66, color=BAR, tick_label=tasks)
    axes.bar_label(bars, map("{}× {}".format, figures, peers), padding=5)
    axes.set(xlim=(0, 1.4 * max(lengths)), ylim=(len(rows) - 0.5, -0.5), xticks=[], frame_on=False)
    axes.set_title(
        "gramian's speed, as a multiple of its peer's", loc="left", size=11, weight="bold"
    )
    axes.tick_params(length=0, pad=8)
    return figure


if __name__ == "__main__":
    with mpl.rc_context(STYLE):
        draw(headlines()).savefig(DOCS / "speed-ups.svg", transparent=True, metadata={"Date": None})
