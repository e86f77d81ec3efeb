"""Fit a mixture to a photograph's pixels and classify tumours, beside scikit-learn."""

import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn import discriminant_analysis, mixture
from sklearn.datasets import load_breast_cancer, load_sample_image
from sklearn.model_selection import train_test_split

import gramian as gr

COLOURS = 8
PICTURE = Path("out/demo.png")


def timed_fit(model, *data, runs=1):
    """Fit the model and return the best time in milliseconds."""
    time.sleep(0.25)  # The other library's idle threads spin for a moment.
    best = np.inf
    for _ in range(runs):
        start = time.perf_counter()
        model.fit(*data)
        best = min(best, time.perf_counter() - start)
    return 1e3 * best


def cluster_pixels(photo):
    """Return each library's repainting of the photograph in its components' mean colours."""
    pixels = photo.reshape(-1, 3).astype(np.float64)
    print(f"A mixture of {COLOURS} Gaussians on the {len(pixels):,} pixels of china.jpg")
    print(f"  {'':14}{'log-likelihood a pixel':>24}{'fit':>13}")
    repainted = {}
    for name, library in ("gramian", gr), ("scikit-learn", mixture):
        model = library.GaussianMixture(COLOURS, random_state=0)
        milliseconds = timed_fit(model, pixels)
        print(f"  {name:14}{model.score(pixels):24.4f}{milliseconds:10,.0f} ms", flush=True)
        colours = model.means_.round().astype(np.uint8)
        title = f"{name}: {COLOURS} colours in {milliseconds / 1e3:.2f} s"
        repainted[title] = colours[model.predict(pixels)].reshape(photo.shape)
    return repainted


def classify_tumours():
    X, y = load_breast_cancer(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    print(f"\nBreast cancer: {len(X_train)} rows to fit and {len(X_test)} to test")
    print(f"  {'':24}{'accuracy':>14}{'fit':>13}")
    models = {
        "LDA gramian": gr.LinearDiscriminantAnalysis(),
        "LDA scikit-learn": discriminant_analysis.LinearDiscriminantAnalysis(),
        "QDA gramian": gr.QuadraticDiscriminantAnalysis(),
        # At its default tol, scikit-learn takes these columns' small units for a lack of rank.
        "QDA scikit-learn": discriminant_analysis.QuadraticDiscriminantAnalysis(tol=1e-12),
    }
    for name, model in models.items():
        milliseconds = timed_fit(model, X_train, y_train, runs=20)
        print(f"  {name:24}{model.score(X_test, y_test):14.4f}{milliseconds:10.2f} ms")


def save_picture(images):
    figure = Figure(figsize=(5 * len(images), 3.8), layout="constrained")
    for axes, (title, image) in zip(figure.subplots(1, len(images)), images.items(), strict=True):
        axes.imshow(image)
        axes.set_title(title)
        axes.set_axis_off()
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE)
    print(f"\nSaved {PICTURE}")


if __name__ == "__main__":
    china = load_sample_image("china.jpg")
    repaintings = cluster_pixels(china)
    classify_tumours()
    save_picture({"china.jpg": china, **repaintings})
