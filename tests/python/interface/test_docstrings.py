"""Every public call has full numpydoc, and a signature that reads well in help()."""

import inspect
import re
from importlib import import_module

import pytest

import gramian as gr

PACKAGES = ("decomposition", "discriminant_analysis", "linalg", "linear_model", "mixture", "plot")
PACKAGES += ("impute", "scipy.linalg")
# Users get these from a call, and never construct them.
RESULTS = ("Moments", "Predictions", "Selection")
SECTION = re.compile(r"^([A-Z][\w ]+)\n-{3,}\n", re.MULTILINE)


def is_ours(thing):
    is_error = inspect.isclass(thing) and issubclass(thing, Exception)
    return (
        callable(thing) and not is_error and getattr(thing, "__module__", "").startswith("gramian.")
    )


def public_calls():
    modules = [gr, *(import_module(f"gramian.{name}") for name in PACKAGES)]
    found = [getattr(module, name) for module in modules for name in module.__all__]
    for cls in list(filter(inspect.isclass, found)):
        found += [getattr(cls, name) for name in dir(cls) if not name.startswith("_")]
    calls = {f"{call.__module__}.{call.__qualname__}": call for call in filter(is_ours, found)}
    return [pytest.param(call, id=name) for name, call in calls.items()]


@pytest.mark.parametrize("call", public_calls())
def test_a_public_call_is_documented(call):
    _, *parts = SECTION.split(inspect.getdoc(call))
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    signature = inspect.signature(call)
    if inspect.isclass(call):
        assert "Examples" in sections
        assert "References" in sections or call is gr.Predictions  # It has no method to cite.
    elif signature.return_annotation not in (None, "None"):
        assert "Returns" in sections
    if call.__name__ not in RESULTS:
        heads = re.findall(r"(?m)^(\S.*?)(?: : .*)?$", sections.get("Parameters", ""))
        described = {name.lstrip("*") for head in heads for name in head.split(", ")}
        assert described == signature.parameters.keys() - {"self"}
    assert not re.search(r"numpy\.|typing\.|gramian\._", str(signature))
