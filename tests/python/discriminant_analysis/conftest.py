import pytest

import gramian as gr


@pytest.fixture(params=["LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"])
def make(request):
    return getattr(gr, request.param)
