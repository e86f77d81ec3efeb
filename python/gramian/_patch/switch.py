"""Turn the patch on and off."""

from functools import partial
from types import ModuleType

from gramian._base.checks import listing, warn
from gramian._base.counterparts import COUNTERPARTS
from gramian._patch import workers
from gramian._patch.imports import Watcher, namespaces, rebind
from gramian._patch.stand_ins import STAND_INS, StandIn, return_name, stand_in_for, take_name
from gramian._patch.status import STATUS


def patch_sklearn(*, verbose: bool = False) -> None:
    """Have gramian fit scikit-learn's estimators, in this process and in its new workers.

    Call it before anything imports those classes by name: a warning lists the modules that
    already have. A call that gramian refuses runs in scikit-learn.

    Parameters
    ----------
    verbose : bool, default=False
        Say on standard error where each estimator ran, and why.

    See Also
    --------
    unpatch_sklearn
    """
    turn_on(verbose)
    if early := _early_imports():
        warn(
            f"The patch does not reach the {listing('name', early)}, imported before it. Call "
            "patch_sklearn before those imports, or run the program with python -m gramian."
        )


def unpatch_sklearn() -> None:
    """Put scikit-learn's classes back. Those already imported go back to its code too."""
    if not STATUS.is_on:
        return
    STATUS.is_on = STATUS.verbose = False
    _WATCHER.stop()
    rebind({stand_in: original for original, stand_in in STAND_INS.items()}, "sklearn.")
    for original in STAND_INS:
        return_name(original)
    workers.retire_idle()


def turn_on(verbose: bool) -> None:
    was_on = STATUS.is_on
    if was_on and (STATUS.verbose or not verbose):  # A program's own call keeps -v.
        return
    STATUS.is_on, STATUS.verbose = True, bool(verbose)
    STATUS.reported.clear()
    if not was_on:
        _WATCHER.start()
    workers.retire_idle()


def turn_on_in_worker(verbose: bool) -> None:
    turn_on(verbose)
    rebind(STAND_INS, "")  # A fork server may have imported the program's modules already.


def _replace_classes(home: str, module: ModuleType) -> None:
    replacements = {}
    for name in (name for name, each in COUNTERPARTS.items() if each.module == home):
        if issubclass(found := getattr(module, name), StandIn):
            continue
        if found.__module__.startswith("sklearn."):
            replacements[found] = stand_in_for(found)
            take_name(found)
        else:
            warn(f"The patch leaves {name} alone, since {found.__module__} has replaced it.")
    # This reaches the private module that defines a class, and users such as RANSACRegressor.
    rebind(replacements, "sklearn.")


def _early_imports() -> list[str]:
    originals = set(map(id, STAND_INS))
    modules = namespaces() if originals else ()
    return [
        f"{module}.{name}"
        for module, names in modules
        if module != "__mp_main__"  # Another name for __main__.
        for name, value in names.copy().items()
        if id(value) in originals
    ]


_WATCHER = Watcher(
    {f"sklearn.{home}": partial(_replace_classes, home) for home, _ in COUNTERPARTS.values()}
    | dict.fromkeys(workers.LAUNCHERS, workers.pass_patch_on)
)
