"""Least squares and logistic regression, with group effects, penalties and cross-validation."""

from gramian.linear_model._elastic_net import ElasticNet, Lasso
from gramian.linear_model._elastic_net_cv import ElasticNetCV, LassoCV
from gramian.linear_model._logistic import LogisticRegression
from gramian.linear_model._paths import enet_path, lasso_path
from gramian.linear_model._polyfit import polyfit
from gramian.linear_model._regressors import LinearRegression, Ridge
from gramian.linear_model._ridge_cv import RidgeCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "Ridge",
    "RidgeCV",
    "enet_path",
    "lasso_path",
    "polyfit",
]
