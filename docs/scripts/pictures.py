"""Draw docs/pictures/: the README's overview, and what the tutorial's own code saves."""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment
from sklearn import mixture
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import confusion_matrix

import gramian as gr

DOCS = Path(__file__).resolve().parents[1]
PICTURES = DOCS / "pictures"
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
STYLE = {
    "font.size": 12,
    "axes.titlesize": 13,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def cluster_wines(ax, library, name):
    """Colour the wines by a default fit to their raw columns, and ring those that it misplaces."""
    X, cultivar = load_wine(return_X_y=True, as_frame=True)
    clusters = library.GaussianMixture(3, random_state=0).fit_predict(X)
    nearest_cultivar = linear_sum_assignment(confusion_matrix(clusters, cultivar), maximize=True)[1]
    found = nearest_cultivar[clusters]
    wrong = X[found != cultivar]
    ax.scatter(X.alcohol, X.flavanoids, 16, [f"C{each}" for each in found])
    ax.scatter(wrong.alcohol, wrong.flavanoids, 70, facecolor="none", edgecolor="black")
    title = f"{name}'s GaussianMixture\n{len(wrong)} of {len(X)} wines misplaced"
    ax.set(title=title, xlabel="alcohol", ylabel="flavanoids")


def ignore_outliers(ax):
    blobs, _ = make_blobs(450, centers=[[-4, -3], [0, 4], [5, -2]], random_state=0)
    X = np.vstack([blobs, np.random.default_rng(0).uniform(-11, 11, (50, 2))])
    gr.plot.mixture(gr.StudentMixture(3, random_state=0).fit(X), X, ax=ax)
    ax.get_legend().remove()
    ax.set(title="StudentMixture\nclusters among outliers", xlabel="", ylabel="")


def fill_holes(ax):
    random = np.random.default_rng(0)
    x = random.uniform(-4, 4, 600)
    missing = random.random(600) < 0.08
    X = np.c_[x, np.where(missing, np.nan, np.sin(x) + random.normal(0, 0.15, 600))]
    filled, std = gr.select_mixture(X, random_state=0).best_.impute(X, return_std=True)
    ax.scatter(*X.T, 8, "silver")
    ax.errorbar(*filled[missing].T, 2 * std[missing, 1], fmt="o", ms=4, lw=0.8, color="C3")
    ax.set(title="select_mixture and impute\nmissing cells, with error bars")


def draw_overview():
    figure = Figure(figsize=(14, 3.7), layout="constrained")
    panels = figure.subplots(1, 4)
    cluster_wines(panels[0], mixture, "scikit-learn")
    cluster_wines(panels[1], gr, "gramian")
    ignore_outliers(panels[2])
    fill_holes(panels[3])
    for ax in panels:
        ax.set(xticks=[], yticks=[])
    figure.savefig(PICTURES / "overview.png", dpi=110)


def run_tutorial():
    code = "\n".join(PYTHON_BLOCK.findall((DOCS / "tutorial.md").read_text("utf-8")))
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        exec(code, {})
        for picture in Path().glob("*.png"):
            shutil.copy(picture, PICTURES)


if __name__ == "__main__":
    with mpl.rc_context(STYLE):
        draw_overview()
    run_tutorial()
