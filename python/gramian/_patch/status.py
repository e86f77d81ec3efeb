"""Whether the patch is on, and the report of where each call ran."""

import inspect
import sys
from dataclasses import dataclass, field
from typing import Any

# Frames of these packages are not where a user would look for the call.
_LIBRARIES = ("gramian", "sklearn", "joblib", "multiprocessing", "concurrent", "threading")


@dataclass
class Status:
    is_on: bool = False
    verbose: bool = False
    reported: set[str] = field(default_factory=set)

    def report(self, model: Any, method: str, refusal: str | None) -> None:
        """Print each distinct line once, since a search may repeat a fit thousands of times."""
        if not self.verbose or sys.stderr is None:
            return
        where = "gramian" if refusal is None else "scikit-learn"
        why = " ".join((refusal or "its options and input are supported").split())
        line = f"gramian: {type(model).__name__}.{method}{_call_site()} ran in {where}: {why}\n"
        if line not in self.reported:
            self.reported.add(line)
            sys.stderr.write(line)  # One write, so that the lines of workers do not mix.
            sys.stderr.flush()


def _package(names: dict[str, Any]) -> str:
    # A worker of joblib runs one of its modules as `__main__`.
    name: str = names.get("__package__") or names.get("__name__", "")
    return name.partition(".")[0]


def _call_site() -> str:
    frame = inspect.currentframe()
    while frame and _package(frame.f_globals) in _LIBRARIES:
        frame = frame.f_back
    if frame is None or frame.f_code.co_filename.startswith("<frozen"):
        return ""
    return f" at {frame.f_code.co_filename}:{frame.f_lineno}"


STATUS = Status()
