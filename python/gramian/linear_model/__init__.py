"""Least squares, with or without group effects, and logistic regression."""

from gramian.linear_model._logistic import LogisticRegression
from gramian.linear_model._polyfit import polyfit
from gramian.linear_model._regressors import LinearRegression, Ridge

__all__ = ["LinearRegression", "LogisticRegression", "Ridge", "polyfit"]
