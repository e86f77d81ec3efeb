"""Draw the eigen-images of handwritten digits, and rebuild digits from 90% of the energy."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

from gramian import PCA

ENERGY = 0.9
SHOWN = 10
PICTURE = Path("out/eigen_images.png")


def draw_strip(strip, title, images, captions=(), **colours):
    strip.suptitle(title, x=0.01, ha="left")
    panels = strip.subplots(1, SHOWN)
    for axes, image in zip(panels, images, strict=False):
        axes.imshow(image.reshape(8, 8), **colours)
        axes.set(xticks=[], yticks=[])
    for axes, caption in zip(panels, captions, strict=False):
        axes.set_xlabel(caption)


def main():
    digits = load_digits().data
    pca = PCA(ENERGY).fit(digits)
    rebuilt = pca.inverse_transform(pca.transform(digits))
    held = pca.explained_variance_ratio_.sum()
    summary = f"{pca.n_components_} of 64 components hold {held:.1%} of the energy"
    error = np.sqrt(np.mean((rebuilt - digits) ** 2))
    print(f"{summary}.\nThe rebuilt pixels are off by {error:.2f} of 16 (root mean square).")

    figure = Figure(figsize=(10, 4.4), layout="constrained")
    top, middle, bottom = figure.subfigures(3, height_ratios=[1.15, 1, 1])
    shares = [f"{share:.1%}" for share in pca.explained_variance_ratio_]
    reach = np.abs(pca.components_[:SHOWN]).max()
    signed = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
    ink = {"cmap": "gray_r", "vmin": 0, "vmax": 16}
    draw_strip(top, "Leading eigen-images and their shares", pca.components_, shares, **signed)
    draw_strip(middle, "Digits", digits, **ink)
    draw_strip(bottom, f"Rebuilt: {summary}", rebuilt, **ink)
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE)
    print(f"Saved {PICTURE}")


if __name__ == "__main__":
    main()
