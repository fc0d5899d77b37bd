"""Long routines that are compiled once, by themselves, and then called by their address.

Numba would copy such a routine into every kernel that reaches it, and optimise each copy. A shared
routine is instead cached like a kernel, so all kinds of table use the same machine code, and other
processes can compile it while its callers are compiled.

Its first argument is a named tuple with a field `addresses`, which `link` fills in.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, get_type_hints

import numba
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from bncore.arrays import Ints
from bncore.jit import Function, kernel
from bncore.references import read_field

_TYPES = {
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    type(None): types.none,
    Ints: types.int32[::1],
}


def _type_of(annotation: Any) -> Any:
    """Return the type that an annotation fixes, or None for a named tuple that holds arrays."""
    if annotation in _TYPES:
        return _TYPES[annotation]
    fields = list(get_type_hints(annotation).values())
    if all(field in (int, float, bool) for field in fields):
        return types.BaseTuple.from_types([_TYPES[field] for field in fields], annotation)
    return None


class SharedRoutine:
    """A routine whose address is at place `slot` of the `addresses`."""

    def __init__(self, function: Callable[..., Any], slot: int) -> None:
        self.name = function.__name__
        self._slot = slot
        self._compiled: Any = kernel(function, allocates=False, no_cpython_wrapper=True)
        *self._fixed_types, self._return_type = map(_type_of, get_type_hints(function).values())

    def signature(self, given: tuple[Any, ...]) -> Any:
        """Return the signature for arguments of these types. Only the leading tuples' matter."""
        fixed = self._fixed_types
        return self._return_type(*(own or given[place] for place, own in enumerate(fixed)))

    def link(self, *tuples: Any) -> None:
        """Load or compile the routine for its leading arguments, and give the first its address."""
        signature = self.signature(tuple(map(numba.typeof, tuples)))
        self._compiled.compile(signature)
        found = self._compiled.overloads[signature.args]
        address = found.library.get_pointer_to_function(found.fndesc.llvm_func_name)
        tuples[0].addresses[self._slot] = address

    def lower_call(self, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Generate the code of a call."""
        owner = signature.args[0]
        field = read_field(context, builder, owner, arguments[0], "addresses")
        addresses = context.make_array(types.int64[::1])(context, builder, field)
        address = builder.load(cgutils.gep(builder, addresses.data, self._slot))
        convention = context.call_conv
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, address)):
            convention.return_user_exc(builder, RuntimeError, (f"{self.name} is not linked",))
        kind = convention.get_function_type(signature.return_type, signature.args)
        callee = builder.inttoptr(address, kind.as_pointer())
        status, result = convention.call_function(
            builder, callee, signature.return_type, signature.args, arguments
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result


ROUTINES: dict[Callable[..., Any], SharedRoutine] = {}


def shared(slot: int) -> Callable[[Function], Function]:
    """Declare a shared routine. Its annotations fix its types, and it takes no keywords."""

    def declare(function: Function) -> Function:
        ROUTINES[function] = routine = SharedRoutine(function, slot)

        @type_callable(function)  # type: ignore[untyped-decorator]
        def infer(context: Any) -> Any:
            return wraps(function)(lambda *given: routine.signature(given))

        lower_builtin(function, types.VarArg(types.Any))(routine.lower_call)
        return function

    return declare
