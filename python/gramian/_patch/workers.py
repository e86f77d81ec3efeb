"""Carry the patch into worker processes. One that is forked has it already."""

import sys
from functools import wraps
from pathlib import Path
from typing import Any

from gramian._patch.status import STATUS

# Each sends a new worker a pickled dictionary, which it reads before the program's own modules.
LAUNCHERS = ("multiprocessing.spawn", "joblib.externals.loky.backend.spawn", "loky.backend.spawn")
# The worker does not have its parent's sys.path yet, and may be another interpreter altogether.
_START = """\
import sys
sys.path.append(folder)
try:
    from gramian._patch.switch import turn_on_in_worker
except ImportError as error:
    print(f"gramian: this worker runs without the patch: {error}", file=sys.stderr)
else:
    turn_on_in_worker(verbose)
finally:
    del sys.path[-1]
"""


class _PatchWhenUnpickled:
    def __reduce__(self) -> Any:
        return exec, (_START, {"folder": str(Path(__file__).parents[2]), "verbose": STATUS.verbose})


def pass_patch_on(launcher: Any) -> None:
    prepare = launcher.get_preparation_data
    if hasattr(prepare, "passes_patch_on"):
        return

    @wraps(prepare)
    def get_preparation_data(*arguments: Any, **options: Any) -> Any:
        data = prepare(*arguments, **options)
        return data | {"gramian": _PatchWhenUnpickled()} if STATUS.is_on else data

    vars(get_preparation_data)["passes_patch_on"] = True
    launcher.get_preparation_data = get_preparation_data


def retire_idle() -> None:
    """Make joblib start new workers for its next call, as it does when their settings change."""
    if (executors := sys.modules.get("joblib.executor")) is not None:
        vars(executors)["_executor_args"] = {"gramian": "changed"}
