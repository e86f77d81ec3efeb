"""Starting points for EM: a first division of the rows among the components."""

from functools import partial

import numpy as np

from gramian import _gramian
from gramian._sources import Chunk
from gramian._statistics import chunk_moments, merge_statistics
from gramian._types import Floats, Form, Gaussians, Statistics
from gramian.mixture._survey import Sample, Survey

START_METHODS = ("auto", "kmeans", "k-means++", "random", "random_from_data")

# init_params="auto" means the best of this many k-means runs on standardised columns.
_AUTO_RUNS = 8
_LLOYD_STEPS = 50
_LLOYD_TOLERANCE = 1e-3
# Distances are magnified so that, beside a remote outlier, the small ones are not rounded away
# when the density's constant is added.
_MAGNIFICATION = 2.0**26


def divide_rows(
    survey: Survey,
    method: str,
    count: int,
    form: Form,
    rng: np.random.Generator,
    means: Floats | None = None,
) -> tuple[Statistics, Floats]:
    """Return the statistics of ``count`` groups of rows, and a centre for each.

    If ``means`` are given, the groups grow from them, and so come in their order.
    """
    # First, because this pass finds a bad cell by its row in the source and not in the sample.
    scales = _column_scales(survey.variances, standardise=method == "auto")
    if method == "random":
        statistics = _share_at_random(survey.sample, count, form, rng)
        return statistics, statistics.mean

    refine = method in ("auto", "kmeans")
    if means is not None:
        centres = _lloyd(survey.sample, means, scales)[0]
    elif method == "random_from_data":
        centres = _pick_at_random(survey.sample, count, rng)
    else:
        sample = survey.sample
        if not sample.is_whole and count > 1:
            (scouts,) = _spread_seeds(sample, survey.mean, scales, count, 1, rng)
            sample = survey.enriched_sample(scouts, scales, _seed(rng))
        runs = _AUTO_RUNS if method == "auto" and count > 1 else 1
        seeds = _spread_seeds(sample, survey.mean, scales, count, runs, rng)
        centres = seeds[0]
        if refine:
            results = [_lloyd(sample, seed, scales) for seed in seeds]
            centres = max(results, key=lambda result: result[1])[0]

    statistics = survey.source.reduce(
        partial(_assign_chunk, _nearest_centre(centres, scales), form),
        partial(merge_statistics, form),
    )
    return statistics, _group_means(statistics, centres) if refine else centres


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _column_scales(variances: Floats, *, standardise: bool) -> Floats:
    if not standardise:
        variances = np.full_like(variances, variances.max())
    return 1 / np.sqrt(np.where(variances > 0, variances, 1))


def _spread_seeds(
    sample: Sample, mean: Floats, scales: Floats, count: int, runs: int, rng: np.random.Generator
) -> list[Floats]:
    """Pick ``count`` rows by k-means++, ``runs`` times over. Too few rows are repeated."""
    scaled, distinct = (sample.rows - mean) * scales, min(count, len(sample.rows))
    picks = (
        _gramian.kmeans_plus_plus(scaled, sample.weight, distinct, _seed(rng)) for _ in range(runs)
    )
    return [sample.rows[np.resize(picked, count)] for picked in picks]


def _pick_at_random(sample: Sample, count: int, rng: np.random.Generator) -> Floats:
    # Equal rows would leave a component empty.
    rows, codes = _gramian.factorize(sample.rows.view(np.uint8))
    keys = rng.exponential(size=len(rows)) / np.bincount(codes, sample.weight)
    return np.asarray(sample.rows[np.resize(rows[np.argsort(keys)], count)])


def _share_at_random(
    sample: Sample, count: int, form: Form, rng: np.random.Generator
) -> Statistics:
    shares = rng.random((count, len(sample.rows)))
    shares *= sample.weight / shares.sum(axis=0)
    groups = [chunk_moments(form, Chunk(sample.rows, None, share, 0)) for share in shares]
    joined = Statistics(*map(np.concatenate, zip(*groups, strict=True)))
    if form == "tied":
        return joined._replace(scatter=joined.scatter.sum(axis=0, keepdims=True))
    return joined


def _nearest_centre(centres: Floats, scales: Floats) -> Gaussians:
    """Return Gaussians of which the likeliest is the one with the nearest centre."""
    factors = np.full(centres.shape, scales * _MAGNIFICATION)
    return Gaussians("diag", np.zeros(len(centres)), centres, factors)


def _assign_chunk(gaussians: Gaussians, form: Form, chunk: Chunk) -> Statistics:
    statistics, _ = _gramian.gaussian_pass(chunk.rows, chunk.weight, gaussians, form, hard=True)
    return Statistics(*statistics)


def _group_means(statistics: Statistics, centres: Floats) -> Floats:
    if statistics.weight.all():
        return statistics.mean
    return np.where(statistics.weight[:, None] > 0, statistics.mean, centres)


def _lloyd(sample: Sample, centres: Floats, scales: Floats) -> tuple[Floats, float]:
    """Run k-means on the sample. Return the centres, and a score that is higher if they fit."""
    form, log_weights, _, factors = _nearest_centre(centres, scales)
    previous = -np.inf
    for _step in range(_LLOYD_STEPS):
        statistics, score = _gramian.gaussian_pass(
            sample.rows, sample.weight, (form, log_weights, centres, factors), form, hard=True
        )
        centres = _group_means(Statistics(*statistics), centres)
        if score - previous <= _LLOYD_TOLERANCE * abs(score):
            break
        previous = score
    return centres, score
