"""Run a script or a module as ``python`` would, with the patch on."""

import builtins
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from gramian._patch.switch import patch_sklearn

USAGE = """\
usage: python -m gramian [-v] (script.py | -m module) [argument ...]

Run a program with scikit-learn's estimators fitted by gramian.

  -v, --verbose  say on standard error where each estimator ran, and why
  -m module      run a module, as python -m does
  -h, --help     show this message"""


def main() -> None:
    # Not argparse, which would also read the options that are meant for the program.
    arguments, verbose = sys.argv[1:], False
    while arguments[:1] in (["-v"], ["--verbose"]):
        arguments, verbose = arguments[1:], True
    match arguments:
        case ["-h" | "--help", *_]:
            print(USAGE)
        case ["-m", module, *rest]:
            _prepare(["-m", *rest], verbose)
            _run_module(module)
        case [] | ["-m"]:
            _fail(f"name a script or a module.\n{USAGE}")
        case [option, *_] if option.startswith("-"):
            _fail(f"unknown option {option}.\n{USAGE}")
        case [script, *_] if not Path(script).exists():
            _fail(f"there is no file {script!r}.")
        case [script, *_]:
            _run_script(Path(script).absolute(), _prepare(arguments, verbose))


def _fail(message: str) -> NoReturn:
    print(f"gramian: {message}", file=sys.stderr)
    sys.exit(2)


def _prepare(arguments: list[str], verbose: bool) -> dict[str, Any]:
    """Return the globals of a new ``__main__``, which unlike runpy's lasts for exit handlers."""
    patch_sklearn(verbose=verbose)
    sys.argv[:] = arguments
    sys.modules["__main__"] = program = ModuleType("__main__")
    vars(program).update(__builtins__=builtins, __annotations__={})
    return vars(program)


def _run_module(name: str, *, sets_argv: bool = True) -> None:
    runpy._run_module_as_main(name, sets_argv)  # type: ignore[attr-defined]  # What `python -m` calls.


def _run_script(path: Path, names: dict[str, Any]) -> None:
    if not sys.flags.safe_path:
        del sys.path[0]  # The working directory, which `-m gramian` put there.
    if pkgutil.get_importer(str(path)) is not None:  # A folder or a zip file.
        sys.path.insert(0, str(path))
        _run_module("__main__", sets_argv=False)
        return
    if not sys.flags.safe_path:
        sys.path.insert(0, str(path.resolve().parent))
    is_compiled = path.suffix == ".pyc"
    loader = (SourcelessFileLoader if is_compiled else SourceFileLoader)("__main__", str(path))
    names.update(__file__=str(path), __cached__=None, __loader__=loader)
    code: Any = loader.get_code(None) if is_compiled else path.read_bytes()  # type: ignore[arg-type]
    exec(code if is_compiled else compile(code, path, "exec", dont_inherit=True), names)
