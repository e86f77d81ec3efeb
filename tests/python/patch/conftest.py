import warnings

import pytest

import gramian as gr


@pytest.fixture
def patched(capsys):
    """Turn the patch on. Call the result for the lines that it has reported since the last call."""
    with warnings.catch_warnings(action="ignore"):  # Other test modules hold the classes.
        gr.patch_sklearn(verbose=True)

    def reported():
        return capsys.readouterr().err.splitlines()

    yield reported
    gr.unpatch_sklearn()
