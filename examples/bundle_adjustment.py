"""Bundle adjustment by Levenberg-Marquardt, eliminating the points with a Schur complement.

With no argument it makes its own scene. Otherwise name a file in the format of Bundle Adjustment
in the Large (Agarwal, Snavely, Seitz and Szeliski), such as problem-49-7776-pre.txt.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from gramian.linalg import SchurComplement

# A camera is a rotation vector, a translation, a focal length and two radial distortions.
CAMERA, POINT = 9, 3
SMALLEST_GAIN = 1e-4


class Sightings(NamedTuple):
    camera: np.ndarray
    point: np.ndarray
    pixel: np.ndarray


def read_scene(path):
    numbers = np.array(path.read_text().split(), float)
    cameras, points, count = numbers[:3].astype(int)
    seen, poses, places = np.split(numbers[3:], [4 * count, 4 * count + CAMERA * cameras])
    seen = seen.reshape(count, 4)
    sightings = Sightings(*seen[:, :2].T.astype(int), seen[:, 2:])
    return poses.reshape(cameras, CAMERA), places.reshape(points, POINT), sightings


def make_scene(n_cameras=20, n_points=2000, views=5):
    """Photograph a cloud of points with half a pixel of noise, then disturb the parameters."""
    rng = np.random.default_rng(0)
    cameras = np.tile([0, 0, 0, 0, 0, -10, 500, 0, 0.0], (n_cameras, 1))
    cameras[:, :3] = rng.normal(scale=0.5, size=(n_cameras, 3))
    points = rng.normal(size=(n_points, POINT))
    camera = rng.random((n_points, n_cameras)).argsort()[:, :views].ravel()
    point = np.repeat(np.arange(n_points), views)
    pixel = project(cameras[camera], points[point]) + rng.normal(scale=0.5, size=(len(point), 2))
    cameras[:, :6] += rng.normal(scale=0.02, size=(n_cameras, 6))
    points += rng.normal(scale=0.1, size=points.shape)
    return cameras, points, Sightings(camera, point, pixel)


def project(cameras, points):
    seen = Rotation.from_rotvec(cameras[:, :3]).apply(points) + cameras[:, 3:6]
    flat = -seen[:, :2] / seen[:, 2:]
    radius2 = (flat**2).sum(axis=1)
    focal, k1, k2 = cameras[:, 6:].T
    return flat * (focal * (1 + k1 * radius2 + k2 * radius2**2))[:, None]


def residuals(cameras, points, sightings):
    return project(cameras[sightings.camera], points[sightings.point]) - sightings.pixel


def slopes(cameras, points, sightings):
    """Differentiate each sighting by its own camera and point: (sightings, 2, 12)."""
    both = np.hstack([cameras[sightings.camera], points[sightings.point]])
    columns = []
    for step in 1e-6 * np.eye(CAMERA + POINT):
        ahead, behind = (project(*np.hsplit(both + s, [CAMERA])) for s in (step, -step))
        columns.append((ahead - behind) / 2e-6)
    return np.stack(columns, axis=-1)


def normal_equations(cameras, points, sightings):
    """Return the blocks A, B and D of J.T @ J, and the two parts of -J.T @ residuals."""
    by_camera, by_point = np.split(slopes(cameras, points, sightings), [CAMERA], axis=-1)
    error = residuals(cameras, points, sightings).ravel()
    starts = np.arange(len(by_point) + 1)
    J_camera = sparse.bsr_array((by_camera, sightings.camera, starts), (len(error), cameras.size))
    J_point = sparse.bsr_array((by_point, sightings.point, starts), (len(error), points.size))
    D = np.zeros((len(points), POINT, POINT))
    np.add.at(D, sightings.point, by_point.mT @ by_point)
    A, B = (J_camera.T @ J_camera).toarray(), (J_camera.T @ J_point).tocsc()
    return A, B, D, -J_camera.T @ error, -J_point.T @ error


def damp(equations, damping):
    A, B, D, b, h = equations
    return A * (1 + damping * np.eye(len(A))), B, D * (1 + damping * np.eye(POINT)), b, h


def solve_by_elimination(A, B, D, b, h):
    return SchurComplement(A, B, None, D).solve(b, h)


def adjust(cameras, points, sightings, most_steps=50):
    """Return the least half sum of squared pixel errors that the steps reach."""
    cost, damping = (residuals(cameras, points, sightings) ** 2).sum() / 2, 1e-4
    equations = normal_equations(cameras, points, sightings)
    print(f"start    cost {cost:.5e}")
    for step in range(1, most_steps + 1):
        x, y = solve_by_elimination(*damp(equations, damping))
        moved = cameras + x.reshape(-1, CAMERA), points + y.reshape(-1, POINT)
        new_cost = (residuals(*moved, sightings) ** 2).sum() / 2
        if not new_cost < cost:
            damping *= 10
            continue
        gain = 1 - new_cost / cost
        # Moving the whole scene changes no pixel, so undamped equations would be singular.
        (cameras, points), cost, damping = moved, new_cost, max(damping / 3, 1e-9)
        print(f"step {step:<3} cost {cost:.5e}")
        if gain < SMALLEST_GAIN:
            break
        equations = normal_equations(cameras, points, sightings)
    return cost


def best_time(call):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times), np.concatenate(answer, axis=None)


def compare_solvers(A, B, D, b, h):
    blocks = sparse.bsr_array((D, np.arange(len(D)), np.arange(len(D) + 1)))
    # With the points first and no pivoting, sparse LU has the least fill-in: its best case.
    whole = sparse.block_array([[blocks, B.T], [B, sparse.csr_array(A)]], format="csc")

    def sparse_lu():
        factors = splu(whole, permc_spec="NATURAL", diag_pivot_thresh=0)
        return np.split(factors.solve(np.concatenate([h, b])), [len(h)])[::-1]

    ours, answer = best_time(lambda: solve_by_elimination(A, B, D, b, h))
    theirs, other = best_time(sparse_lu)
    difference = np.abs(answer - other).max() / np.abs(other).max()
    print(f"One linear solve of {len(answer):,} unknowns (answers differ by {difference:.0e})")
    print(f"  SchurComplement   {ours:8.1f} ms\n  SciPy's sparse LU {theirs:8.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="an uncompressed BAL problem")
    path = parser.parse_args().file
    cameras, points, sightings = scene = read_scene(path) if path else make_scene()
    print(f"{len(cameras)} cameras, {len(points):,} points, {len(sightings.pixel):,} sightings")
    adjust(*scene)
    compare_solvers(*damp(normal_equations(*scene), 1e-4))


if __name__ == "__main__":
    main()
