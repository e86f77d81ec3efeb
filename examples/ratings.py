"""Find the concepts in a matrix of film ratings, and place a new viewer among them."""

import numpy as np

from gramian import linalg

FILMS = ["Alien", "Solaris", "Metropolis", "Casablanca", "Amelie"]
RATINGS = {
    "Ada": [1, 1, 1, 0, 0],
    "Ben": [3, 3, 3, 0, 0],
    "Cai": [4, 4, 4, 0, 0],
    "Dev": [5, 5, 5, 0, 0],
    "Eva": [0, 2, 0, 4, 4],
    "Flo": [0, 0, 0, 5, 5],
    "Gus": [0, 1, 0, 2, 2],
}
NEWCOMER = np.array([5, 0, 0, 0, 0])


def show(label, cells, style="12.2f"):
    print(f"{label:18}" + "".join(format(cell, style) for cell in cells))


def main():
    ratings = np.array(list(RATINGS.values()))
    U, S, Vh = linalg.low_rank(ratings, energy=0.9)
    share = (S**2).sum() / (ratings**2).sum()
    print(
        f"Rank {linalg.matrix_rank(ratings)}; {len(S)} concepts hold {share:.1%} of the energy.\n"
    )
    show("", FILMS, ">12")
    for number, (strength, loadings) in enumerate(zip(S, Vh, strict=True), 1):
        show(f"concept {number} ({strength:.1f})", loadings)

    viewers, newcomer = U * S, Vh @ NEWCOMER
    cosines = viewers @ newcomer / np.hypot.reduce(viewers, axis=1) / np.hypot.reduce(newcomer)
    print()
    show("", [*(f"concept {number + 1}" for number in range(len(S))), "likeness"], ">12")
    for name, place, cosine in zip(RATINGS, viewers, cosines, strict=True):
        show(name, [*place, cosine])
    show("newcomer", newcomer)

    alike = [name for name, cosine in zip(RATINGS, cosines, strict=True) if cosine > 0.9]
    print(f"\nThe newcomer, who rated only {FILMS[0]}, shares the taste of {', '.join(alike)}\n")
    show("", FILMS, ">12")
    show("likely interest", newcomer @ Vh)


if __name__ == "__main__":
    main()
