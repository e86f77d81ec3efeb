"""A Griffe extension that fits what mkdocstrings finds to what the reference should show."""

import inspect
import re
from importlib import import_module

import griffe

import gramian
from gramian._base.caching import cached_property
from gramian._base.counterparts import COUNTERPARTS

# A line of numpydoc that names several parameters, and perhaps their type.
SHARED_ENTRY = re.compile(r"^(\w+(?:, \w+)+)( : .*)?$", re.MULTILINE)


def public_modules(module):
    yield module
    for name, member in module.members.items():
        if not member.is_alias and member.is_module and not name.startswith("_"):
            yield from public_modules(member)


def mend_parameters(obj):
    """Take each default from the signature, and keep parameters that share an entry together.

    Griffe would give them all the type and default of the first, and takes the first of
    ``{"a", "b"}`` for the default.
    """
    for member in obj.members.values():
        if not member.is_alias:
            mend_parameters(member)
    if not (obj.docstring and (obj.is_class or obj.is_function)):
        return
    shared = {
        name: (names, kind)
        for names, kind in SHARED_ENTRY.findall(obj.docstring.value)
        for name in names.split(", ")
    }
    for section in obj.docstring.parsed:
        if section.kind is not griffe.DocstringSectionKind.parameters:
            continue
        entries = {}
        for entry in section.value:
            if entry.name in shared:
                entry.name, kind = shared[entry.name]
                entry.annotation, entry.value = kind.removeprefix(" : ") or None, None
            elif entry.name in obj.parameters and not entry.name.startswith("*"):
                entry.value = obj.parameters[entry.name].default
            entries[entry.name] = entry
        section.value = list(entries.values())


class PublicMembers(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            # Sphinx's roles, as in :meth:`fit`, become plain code.
            obj.docstring.value = re.sub(r":\w+:(?=`)", "", obj.docstring.value)
            # A type is shown as code already.
            obj.docstring.value = re.sub(
                r"(?m)^[\w, ]+ : .*", lambda line: line[0].replace("``", ""), obj.docstring.value
            )

    def on_class_members(self, *, node, cls, **_):
        """Add the attributes made by our own ``cached_property``, which Griffe does not know."""
        for name, member in vars(node.obj).items():
            if isinstance(member, cached_property):
                text = inspect.getdoc(member.func)
                attribute = griffe.Attribute(name, docstring=text and griffe.Docstring(text))
                cls.set_member(name, attribute)
        # A member with no docstring is not shown. In these classes the method only raises.
        if cls.name in gramian.__all__ and cls.name not in COUNTERPARTS:
            cls.set_member("to_sklearn", griffe.Attribute("to_sklearn"))

    def on_package(self, *, pkg, **_):
        """Keep the names in ``__all__``, and leave a subpackage's to its own page."""
        mend_parameters(pkg)
        modules = list(public_modules(pkg))
        shown = {module.path: set(import_module(module.path).__all__) for module in modules}
        shown[pkg.path].difference_update(*(shown[module.path] for module in modules[1:]))
        for module in modules:
            for name, member in list(module.members.items()):
                if member.is_alias and name not in shown[module.path]:
                    module.del_member(name)
