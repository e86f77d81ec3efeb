"""Act on a module once it is imported, and find the names that modules have bound."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Action = Callable[[ModuleType], None]


class Watcher(MetaPathFinder):
    """Runs actions after imports, so that the patch itself imports none of those modules.

    A program can then still set up scikit-learn's environment, and a worker that fits nothing
    does not wait for it to load.
    """

    def __init__(self, actions: Mapping[str, Action]) -> None:
        self._actions, self._sought = actions, set[str]()

    def start(self) -> None:
        sys.meta_path.insert(0, self)
        for name, action in self._actions.items():
            if (module := sys.modules.get(name)) is not None:
                action(module)

    def stop(self) -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._actions or name in self._sought:
            return None
        self._sought.add(name)  # Another hook may likewise ask all the finders.
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self._sought.remove(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader, self._actions[name])  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, action: Action) -> None:
        self._loader, self._action = loader, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._action(module)


def namespaces() -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name and globals of each imported module, without waking a lazy one."""
    for name, module in sys.modules.copy().items():
        if issubclass(type(module), ModuleType):
            yield name, object.__getattribute__(module, "__dict__")


def rebind(replacements: Mapping[type, type], prefix: str) -> None:
    """Replace classes under any name, in the modules whose names start with ``prefix``."""
    by_id = {id(old): new for old, new in replacements.items()}
    for module, names in namespaces():
        if module.startswith(prefix):
            names.update({n: by_id[id(v)] for n, v in names.copy().items() if id(v) in by_id})
