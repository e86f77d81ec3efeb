"""A Griffe extension that fits what mkdocstrings finds to what the reference should show."""

import inspect
import re
from importlib import import_module

import griffe

from gramian._base.caching import cached_property


def public_modules(module):
    yield module
    for name, member in module.members.items():
        if not member.is_alias and member.is_module and not name.startswith("_"):
            yield from public_modules(member)


class PublicMembers(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            # Sphinx's roles, as in :meth:`fit`, become plain code.
            obj.docstring.value = re.sub(r":\w+:(?=`)", "", obj.docstring.value)

    def on_class_members(self, *, node, cls, **_):
        """Add the attributes made by our own ``cached_property``, which Griffe does not know."""
        for name, member in vars(node.obj).items():
            if isinstance(member, cached_property):
                text = inspect.getdoc(member.func)
                attribute = griffe.Attribute(name, docstring=text and griffe.Docstring(text))
                cls.set_member(name, attribute)

    def on_package(self, *, pkg, **_):
        """Keep the names in ``__all__``, and leave a subpackage's to its own page."""
        modules = list(public_modules(pkg))
        shown = {module.path: set(import_module(module.path).__all__) for module in modules}
        shown[pkg.path].difference_update(*(shown[module.path] for module in modules[1:]))
        for module in modules:
            for name, member in list(module.members.items()):
                if member.is_alias and name not in shown[module.path]:
                    module.del_member(name)
