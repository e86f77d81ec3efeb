"""Whole jobs on real data, with default arguments on both sides and a fifth held out."""

from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets, linear_model, mixture
from sklearn.metrics import adjusted_rand_score, root_mean_squared_error
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, scale

import gramian as gr
from compare import mclust
from compare.held_out import fits, namesakes, score, scored, split
from compare.mixture_problems import REAL, reference_file
from compare.row import Row, UnavailableError, timed, unchecked
from compare.rows.imputation import impute
from compare.scores import ACCURACY, ADJUSTED_RAND, HELD_OUT_LIKELIHOOD, RMSE, Measure, side_by_side
from compare.timing import Side

STANDARD_ERROR = Measure("standard error", 6)


def standardised(name):
    X, y = REAL[name]()
    return scale(X), y


def progression(degree=1):
    """Load the course of diabetes in 442 patients, with the products of their measurements."""
    X, y = datasets.load_diabetes(return_X_y=True)
    return scale(PolynomialFeatures(degree, include_bias=False).fit_transform(scale(X))), y


def ratings(columns=("s", "d", "dept")):
    frame = pd.read_csv(reference_file("InstEval.csv"))
    return OneHotEncoder().fit_transform(frame[list(columns)]), frame.y.to_numpy(float)


def good_ratings():
    X, y = ratings()
    return X, y > 3


def sparse_mnist():
    X, y = REAL["mnist"]()
    return sparse.csr_array(X / 255), y


# What a title calls each set, with the shape that is fitted, and its loader.
DATA = {
    "iris": ("iris frame, 120 × 4", partial(datasets.load_iris, return_X_y=True, as_frame=True)),
    "wine": ("wine, 142 × 13", REAL["wine"]),
    "cancer": ("scaled breast cancer, 455 × 30", partial(standardised, "cancer")),
    "digits": ("digits, 1,437 × 64", REAL["digits"]),
    "letters": ("letters, 16,000 × 16", REAL["letters"]),
    "faces": ("faces, 160 × 625", REAL["faces"]),
    "embeddings": ("embeddings, 3,200 × 384", REAL["embeddings"]),
    "mnist": ("MNIST, 4,000 × 784", REAL["mnist"]),
    "sparse-mnist": ("sparse MNIST, 4,000 × 784", sparse_mnist),
    "penguins": ("penguins, 273 × 4", REAL["penguins"]),
    "diabetes": ("diabetes, 353 × 10", progression),
    "products": ("diabetes with products, 353 × 65", partial(progression, 2)),
    "ratings": ("one-hot InstEval, 58,736 × 4,114", ratings),
    "good-ratings": ("one-hot InstEval, 58,736 × 4,114", good_ratings),
}
SHORT = {"LinearDiscriminantAnalysis": "LDA", "QuadraticDiscriminantAnalysis": "QDA"}


def job(estimator, data, n_components=None):
    described, load = DATA[data]
    options = {"n_components": n_components} if n_components else {}
    call = SHORT.get(estimator) or f"`{estimator}({n_components or ''})`"
    return scored(
        f"job-{SHORT.get(estimator, estimator).lower()}-{data}",
        f"{call}, {described}",
        lambda: fits(namesakes(estimator, **options), *split(*load())),
    )


def rand_alone(model, X, y):
    return {ADJUSTED_RAND: adjusted_rand_score(y, model.predict(X))}


def against_gaussians(estimator, data, k, score, **options):
    """Compare with what a user of scikit-learn, which lacks the model, would fit."""
    peer = mixture.GaussianMixture(k, random_state=0, **options)
    models = {"gramian": estimator(k, random_state=0), "scikit-learn's Gaussians": peer}
    return fits(models, *split(*REAL[data]()), score)


def latent_classes(estimator, measurement, k, load):
    try:
        from stepmix.stepmix import StepMix
    except ModuleNotFoundError as error:
        raise UnavailableError("needs stepmix") from error

    X = load()
    X, X_test, _, _ = split(X, X)
    peer = partial(StepMix, measurement=measurement, progress_bar=0)
    for name, make in ("gramian", estimator), ("StepMix", peer):
        yield Side(
            name,
            lambda make=make: make(k, random_state=0).fit(X),
            lambda model: {HELD_OUT_LIKELIHOOD: model.score(X_test)},
        )


def survey():
    answers = pd.read_csv(reference_file("gss82.csv"))
    return np.column_stack([pd.factorize(answers[column])[0] for column in answers])


def inked_pixels():
    return (REAL["digits"]().X > 7).astype(float)


def completed_ratings():
    X, X_test, y, y_test = split(*ratings(("s", "d")))
    cells, held_out = (each.indices.reshape(-1, 2).T for each in (X, X_test))
    # The lecturers' columns follow the students'.
    first = np.array([[0], [min(cells[1].min(), held_out[1].min())]])
    matrix = sparse.coo_array((y, tuple(cells - first)), (first[1, 0], X.shape[1] - first[1, 0]))
    yield Side(
        "gramian",
        lambda: gr.MatrixFactorization(random_state=0).fit(matrix),
        lambda model: {RMSE: root_mean_squared_error(y_test, model.predict(*held_out - first))},
    )
    yield from fits({"scikit-learn's one-hot Ridge": linear_model.Ridge()}, X, X_test, y, y_test)


def clustered_errors():
    panel = pd.read_csv(reference_file("PetersenCL.csv"))
    X, y, firms = panel[["x"]], panel.y, panel.firm
    yield Side(
        "gramian",
        lambda: gr.LinearRegression(cov_type="cluster").fit(X, y, clusters=firms),
        lambda model: model.coef_stderr_[0],
    )

    from statsmodels.api import OLS, add_constant

    yield Side(
        "statsmodels",
        lambda: OLS(y, add_constant(X)).fit(cov_type="cluster", cov_kwds={"groups": firms}),
        lambda result: result.bse["x"],
    )


def mixture_discriminant(options):
    X, X_test, y, y_test = split(*REAL["crabs"]())
    table = np.c_[np.r_[y, y_test], np.r_[X, X_test]]
    fit = f"MclustDA(X[1:{len(y)}, -1], X[1:{len(y)}, 1], verbose = FALSE)"
    answer = f"as.character(predict(model, X[-(1:{len(y)}), -1])$classification)"

    def scores(model, words):
        theirs = np.mean(np.array(words, float) == y_test)
        return side_by_side(score(model, X_test, y_test), {ACCURACY: theirs})

    def ours():
        return gr.MixtureDiscriminantAnalysis(random_state=0).fit(X, y)

    return mclust.race(ours, "MclustDA", partial(mclust.run, table, fit, answer), scores, options)


ROWS = [
    job("GaussianMixture", "wine", 3),
    job("GaussianMixture", "mnist", 10),
    job("BayesianGaussianMixture", "penguins", 6),
    scored(
        "job-student-thyroid",
        "`StudentMixture(3)`, thyroid, 172 × 5",
        partial(against_gaussians, gr.StudentMixture, "thyroid", 3, score),
    ),
    scored(
        "job-poisson-digits",
        "`PoissonMixture(10)`, digits, 1,437 × 64",
        partial(
            against_gaussians, gr.PoissonMixture, "digits", 10, rand_alone, covariance_type="diag"
        ),
    ),
    scored(
        "job-categorical-gss82",
        "`CategoricalMixture(3)`, gss82 survey, 961 × 4",
        partial(latent_classes, gr.CategoricalMixture, "categorical", 3, survey),
    ),
    scored(
        "job-binomial-digits",
        "`BinomialMixture(10)`, binary digits, 1,437 × 64",
        partial(latent_classes, gr.BinomialMixture, "binary", 10, inked_pixels),
    ),
    job("LinearDiscriminantAnalysis", "iris"),
    job("LinearDiscriminantAnalysis", "mnist"),
    job("QuadraticDiscriminantAnalysis", "letters"),
    Row(
        "job-mda-crabs", "`MixtureDiscriminantAnalysis()`, crabs, 160 × 5", mixture_discriminant, 1
    ),
    job("LogisticRegression", "cancer"),
    job("LogisticRegression", "digits"),
    job("LogisticRegression", "faces"),
    job("LogisticRegression", "embeddings"),
    job("LogisticRegression", "good-ratings"),
    job("LinearRegression", "diabetes"),
    job("LinearRegression", "ratings"),
    timed(
        "job-clustered-petersen",
        "Clustered errors, Petersen's panel, 5,000 × 1",
        clustered_errors,
        1,
        scores=STANDARD_ERROR.of,
    ),
    job("Ridge", "ratings"),
    job("RidgeCV", "products"),
    job("Lasso", "products"),
    job("LassoCV", "products"),
    job("ElasticNet", "diabetes"),
    job("ElasticNetCV", "diabetes"),
    job("PCA", "digits", 2),
    job("PCA", "mnist", 50),
    job("TruncatedSVD", "sparse-mnist", 50),
    scored(
        "job-factorization-ratings",
        "`MatrixFactorization()`, InstEval, 58,736 ratings",
        completed_ratings,
    ),
    timed(
        "job-impute-diabetes",
        "`MixtureImputer()`, diabetes, 442 × 10",
        lambda: islice(impute("diabetes"), 2),
        1,
        check=unchecked,
        scores=RMSE.of,
    ),
]
