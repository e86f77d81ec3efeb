"""Cluster pixels, digits and wines, fill in missing cells, and classify, beside scikit-learn."""

import time
from pathlib import Path
from textwrap import indent

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment
from sklearn import discriminant_analysis, mixture
from sklearn.datasets import load_breast_cancer, load_digits, load_sample_image, load_wine
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.metrics import adjusted_rand_score, confusion_matrix
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import gramian as gr

COLOURS = 8
SEEDS = range(5)
LIBRARIES = {"gramian": gr, "scikit-learn": mixture}
PICTURE = Path("out/demo.png")


def timed(call, *data, runs=1):
    """Return the call's best time in milliseconds."""
    time.sleep(0.25)  # The other library's idle threads spin for a moment.
    best = np.inf
    for _ in range(runs):
        start = time.perf_counter()
        call(*data)
        best = min(best, time.perf_counter() - start)
    return 1e3 * best


def cluster_pixels(photo):
    """Return each library's repainting of the photograph in its components' mean colours."""
    pixels = photo.reshape(-1, 3).astype(np.float64)
    print(f"A mixture of {COLOURS} Gaussians on the {len(pixels):,} pixels of china.jpg")
    print(f"  {'':14}{'log-likelihood a pixel':>24}{'fit':>13}")
    repainted = {}
    for name, library in LIBRARIES.items():
        model = library.GaussianMixture(COLOURS, random_state=0)
        milliseconds = timed(model.fit, pixels)
        print(f"  {name:14}{model.score(pixels):24.4f}{milliseconds:10,.0f} ms", flush=True)
        colours = model.means_.round().astype(np.uint8)
        title = f"{name}: {COLOURS} colours in {milliseconds / 1e3:.2f} s"
        repainted[title] = colours[model.predict(pixels)].reshape(photo.shape)
    return repainted


def cluster_digits():
    """Return a picture of each library's component means, from its median fit of several."""
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, _ = train_test_split(X, y, stratify=y, random_state=0)
    print(f"\nA mixture of 10 Gaussians on {len(X_train):,} unlabelled digits of 64 pixels")
    print(f"  {f'median of {len(SEEDS)} seeds':19}{'adjusted Rand':>19}{'fit':>13}", end="")
    print(f"{'held-out log-likelihood':>26}")
    pictures = {}
    for name, library in LIBRARIES.items():
        models = [library.GaussianMixture(10, random_state=seed) for seed in SEEDS]
        milliseconds = np.median([timed(model.fit, X_train) for model in models])
        held_out = np.median([model.score(X_test) for model in models])
        rands = [adjusted_rand_score(y_train, model.predict(X_train)) for model in models]
        rand, middle = np.median(rands), models[np.argsort(rands)[len(rands) // 2]]
        print(f"  {name:19}{rand:19.3f}{milliseconds:10,.0f} ms{held_out:26,.1f}", flush=True)
        title = f"{name}: the components' means, adjusted Rand {rand:.2f}"
        pictures[title] = side_by_side(means_by_digit(middle, X_train, y_train))
    examples = X_train[np.unique(y_train, return_index=True)[1]]
    return {"Some of the digits": side_by_side(examples), **pictures}


def means_by_digit(model, X, y):
    """Order the components by the digit that each matches best."""
    agreements = confusion_matrix(y, model.predict(X))
    return model.means_[linear_sum_assignment(agreements, maximize=True)[1]]


def side_by_side(digits):
    """Lay ten digits out in two rows of five."""
    framed = np.pad(digits.reshape(2, 5, 8, 8), [(0, 0), (0, 0), (1, 1), (0, 0)])
    return np.block([list(row) for row in framed])


def choose_wine_model():
    X, cultivar = load_wine(return_X_y=True)
    X = scale(X)
    print(f"\nChoosing a mixture for {len(X)} wines of 3 cultivars, among mclust's 14 forms")
    found = gr.select_mixture(X, range(1, 7), covariance_types="all", random_state=0)
    print(indent(str(found), "  "))
    rand = adjusted_rand_score(cultivar, found.best_.predict(X))
    print(f"  The best has an adjusted Rand index of {rand:.3f} with the cultivars")


def impute_tumours():
    X = scale(load_breast_cancer().data)
    missing = np.random.default_rng(0).random(X.shape) < 0.2
    incomplete = np.where(missing, np.nan, X)
    print("\nBreast cancer: filling in a fifth of the standardised cells")
    print(f"  {'':32}{'error':>6}{'time':>13}")
    imputers = {
        "MixtureImputer gramian": gr.MixtureImputer(random_state=0),
        # At its default tol, this one runs out of rounds and warns.
        "IterativeImputer scikit-learn": IterativeImputer(tol=0.1),
        "KNNImputer scikit-learn": KNNImputer(),
    }
    for name, imputer in imputers.items():
        milliseconds = timed(imputer.fit_transform, incomplete)
        error = np.sqrt(np.mean((imputer.transform(incomplete) - X)[missing] ** 2))
        print(f"  {name:32}{error:6.3f}{milliseconds:10,.0f} ms", flush=True)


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
        milliseconds = timed(model.fit, X_train, y_train, runs=20)
        print(f"  {name:24}{model.score(X_test, y_test):14.4f}{milliseconds:10.2f} ms")


def save_picture(photos, digits):
    figure = Figure(figsize=(15, 6.6), layout="constrained")
    grid = figure.subplots(2, 3, height_ratios=[4, 3])
    for axes, (title, image) in zip(grid.flat, (photos | digits).items(), strict=True):
        axes.imshow(image, cmap="gray_r", vmin=0, vmax=16)  # Photographs keep their own colours.
        axes.set_title(title)
        axes.set_axis_off()
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE)
    print(f"\nSaved {PICTURE}")


if __name__ == "__main__":
    china = load_sample_image("china.jpg")
    repaintings = cluster_pixels(china)
    digit_pictures = cluster_digits()
    choose_wine_model()
    impute_tumours()
    classify_tumours()
    save_picture({"china.jpg": china, **repaintings}, digit_pictures)
