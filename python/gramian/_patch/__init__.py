"""Fit scikit-learn's estimators with gramian, inside programs that import only scikit-learn.

A *stand-in* is a subclass that takes the place of scikit-learn's class. Its state is exactly
scikit-learn's: ``fit`` runs a gramian estimator, copies the fitted attributes and drops it. So any
inherited method works after any fit, and each call is free to fall back.
"""

from gramian._patch.switch import patch_sklearn, unpatch_sklearn

__all__ = ["patch_sklearn", "unpatch_sklearn"]
