"""Hold the engine's large named tuples by reference in compiled code.

Numba passes a tuple as its numbers, seven for each array. A scorer has about a thousand, and the
code that unpacks them at every call would take most of the time to compile. A tuple that is marked
`by_reference` stays where a kernel's wrapper puts it, and each routine reads the fields that it
uses. Compiled code cannot build such a tuple, or return it to Python.
"""

from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import models
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    register_model,
    typeof_impl,
    unbox,
)

Class = TypeVar("Class", bound=type)


class Reference(types.Type):  # type: ignore[misc]
    """The type of a pointer to a named tuple."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.instance_class = target.instance_class
        super().__init__(f"&{target}")

    @property
    def key(self) -> Any:
        return self.target

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return self.instance_class.__name__, ()


@register_model(Reference)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        fields = kind.target.fields
        return kind.target[fields.index(name)] if name in fields else None


def _load_constant(builder: Any, pointer: Any) -> Any:
    """Load a value number by number, each marked as unchanging so that no loop reads it again."""
    kind = pointer.type.pointee
    if not isinstance(kind, ir.Aggregate):
        value = builder.load(pointer)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value
    value = ir.Constant(kind, ir.Undefined)
    for place in range(len(kind.elements)):
        element = _load_constant(builder, cgutils.gep_inbounds(builder, pointer, 0, place))
        value = builder.insert_value(value, element, place)
    return value


@lower_getattr_generic(Reference)  # type: ignore[untyped-decorator]
def read_field(context: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    place = kind.target.fields.index(name)
    value = _load_constant(builder, cgutils.gep_inbounds(builder, pointer, 0, place))
    if context.enable_nrt:
        context.nrt.incref(builder, kind.target[place], value)
    return value


@unbox(Reference)  # type: ignore[untyped-decorator]
def _unbox(kind: Reference, given: Any, c: Any) -> Any:
    native = c.unbox(kind.target, given)
    pointer = cgutils.alloca_once_value(c.builder, native.value)

    def release() -> None:
        if c.context.enable_nrt:
            c.context.nrt.decref(c.builder, kind.target, c.builder.load(pointer))
        if native.cleanup:
            native.cleanup()

    return NativeValue(pointer, native.is_error, release)


def by_reference(named_tuple: Class) -> Class:
    """Mark a class of named tuples."""

    @typeof_impl.register(named_tuple)  # type: ignore[untyped-decorator]
    def type_of(value: Any, context: Any) -> Reference:
        fields = [typeof_impl(field, context) for field in value]
        return Reference(types.NamedTuple(fields, named_tuple))

    return named_tuple
