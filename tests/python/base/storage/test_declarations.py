"""Declared state, its migrations, and the table of old names."""

import dataclasses
import pickle
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import gramian as gr
from gramian._base import aliases
from gramian._base.estimator import Estimator
from gramian._base.storage import records, state
from gramian._base.storage.records import DECLARATIONS, RECORD, record, record_migration, stored
from gramian._base.storage.rules import array, exact
from gramian._base.storage.state import UNFITTED, SavedState
from gramian.mixture._discrete import DiscreteFamily


def field_names(cls):
    return getattr(cls, "_fields", None) or tuple(field.name for field in dataclasses.fields(cls))


def test_records_declare_all_their_fields():
    for name in gr.__all__:
        getattr(gr, name)
    for cls, declared in DECLARATIONS.items():
        # These describe the rows of one fit, and are at their defaults in the family that is kept.
        of_one_fit = {"rows_per_weight", "constant", "exposure", "axes"}
        transient = of_one_fit if issubclass(cls, DiscreteFamily) else set()
        assert set(declared.rules) == set(field_names(cls)) - transient, cls


@pytest.mark.parametrize("path", aliases.ALIASES)
def test_old_names_lead_to_what_they_stood_for(path):
    (module, _, name), target = path.partition(":"), aliases.ALIASES[path]
    module = import_module(f"gramian.{module}")
    if isinstance(target, aliases.Frozen):
        cls = getattr(module, name)
        found = DECLARATIONS[cls].name, " ".join(field_names(cls)), dataclasses.is_dataclass(cls)
        assert found == target, "Old pickles get this class. Rename or move it to change it."
    elif name:
        assert getattr(module, name).__name__ == name
    else:
        successor = vars(import_module(f"gramian.{target}"))
        names = [n for n in successor if n[0] != "_" and f"{path}:{n}" not in aliases.ALIASES]
        assert all(getattr(module, name) is successor[name] for name in names)


def test_released_modules_still_import():
    # One that is missing needs a line in the table of aliases.
    names = Path(__file__).with_name("released_modules.txt").read_text().split()
    assert [import_module(name).__name__ for name in names] == names


def test_a_record_may_leave_a_module_that_stays(saved, monkeypatch):
    content = (saved.FIXTURES / "v1/pickles/ridge.pkl").read_bytes()
    wanted = pickle.loads(content).predict(saved.X)
    monkeypatch.delattr("gramian.linear_model._base.Affine", raising=False)
    np.testing.assert_array_equal(pickle.loads(content).predict(saved.X), wanted)
    assert not hasattr(import_module("gramian.linear_model._base"), "Other")


def test_a_new_model_needs_only_an_export_and_migrates(monkeypatch, path):
    monkeypatch.setattr(records, "_MIGRATIONS", {})

    def export(radius, **options):
        radius = stored("test_radius", **dict.fromkeys(radius._fields, exact("d")))(radius)
        layout = {"mean_": array("d"), "size": record(radius)}
        body = {"__module__": "gramian.ball", "_state": SavedState(UNFITTED, layout, **options)}
        monkeypatch.setattr(gr, "Ball", type("Ball", (Estimator,), body), raising=False)
        return radius

    monkeypatch.setattr(gr, "__all__", [*gr.__all__, "Ball"])
    radius = export(NamedTuple("Old", [("length", object)]))
    model = gr.Ball()
    model.mean_, model._size = np.zeros(1), radius(np.array([3.0]))
    gr.save(model, path)
    content = pickle.dumps(model)

    version = state.FORMAT_VERSION
    monkeypatch.setattr(state, "FORMAT_VERSION", version + 1)
    record_migration("test_radius", version=version)(
        lambda old: {RECORD: old[RECORD], "square": old["length"] ** 2}
    )
    export(
        NamedTuple("New", [("square", object)]),
        attributes={"size": "_renamed"},
        migrations={version: lambda old: old | {"mean_": old["mean_"] + 1}},
    )
    for loaded in (gr.load(path), pickle.loads(content)):
        assert (loaded._renamed.square.item(), loaded.mean_.item()) == (9, 1)
