"""The pictures of a path hold the model's numbers, with the legend beside them."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes

import gramian as gr

X, y = load_diabetes(return_X_y=True, as_frame=True)


def draw(plot, model):
    ax = plot(model, ax=Figure(layout="constrained").subplots())
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_window_extent().x0 >= ax.bbox.x1
    return ax, [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_path_names_the_columns_in_the_order_that_they_enter():
    model = gr.ElasticNetCV(l1_ratio=[0.1, 1]).fit(X, y)
    ax, labels = draw(gr.plot.coefficient_path, model)
    assert labels[:4] == ["bmi", "s5", "bp", "s3"]  # Efron et al. (2004), figure 1.
    assert_allclose(ax.lines[0].get_xydata().T, [model.alphas_[1], model.coef_path_[2]])
    assert ax.lines[-1].get_xdata()[0] == model.alpha_


def test_further_columns_are_counted():
    path = gr.lasso_path(np.eye(14), np.arange(1, 15), alphas=[0.5, 0.1, 0])
    assert draw(gr.plot.coefficient_path, path)[1][-2:] == ["column 4", "4 more"]


@pytest.mark.parametrize("model", [gr.LassoCV(), gr.RidgeCV([1, 0.01, 0.1, 10])], ids=str)
def test_the_curve_is_least_at_the_choice(model):
    alphas, errors = draw(gr.plot.validation_curve, model.fit(X, y))[0].lines[0].get_data()
    assert alphas[np.argmin(errors)] == model.alpha_


@pytest.mark.parametrize("plot", [gr.plot.coefficient_path, gr.plot.validation_curve])
def test_other_models_are_refused(plot):
    with pytest.raises(TypeError, match="not a Lasso"):
        plot(gr.Lasso().fit(X, y))
