"""Calls the core's C functions from compiled code, and raises their errors."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from hedgerow import _core
from hedgerow._numba.errors import BadInput

# As `Failure` in c_kernels.rs numbers them.
_BAD_VALUE, _NO_MEMORY = 1, 2
_BYTE, _STATUS = ir.IntType(8), ir.IntType(32)
_PREFIX = "hedgerow_"

# Code calls these by name. An address would be stale in the next process that loads it from a cache.
for _name, _address in _core.c_kernels().items():
    binding.add_symbol(_PREFIX + _name, _address)


def _emit_call(builder: Any, name: str, returns: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, _PREFIX + name), arguments)


def _lowered(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    if not isinstance(kind, types.Array):
        return [context.cast(builder, value, kind, types.float64)]
    array = context.make_array(kind)(context, builder, value)
    return [builder.bitcast(array.data, _BYTE.as_pointer()), array.nitems]


def c_function(name: str, result: Any = None) -> Any:
    """Takes a tuple of contiguous arrays and rates, and returns the status and any result."""

    def typed(_: Any, given: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(given, cgutils.unpack_tuple(builder, values[0]), strict=True)
            arguments = [part for kind, value in pairs for part in _lowered(context, builder, kind, value)]
            if result is None:
                return _emit_call(builder, name, _STATUS, arguments)
            slot = cgutils.alloca_once(builder, context.get_value_type(result))
            status = _emit_call(builder, name, _STATUS, [*arguments, slot])
            return context.make_tuple(builder, signature.return_type, [status, builder.load(slot)])

        return (types.int32 if result is None else types.Tuple([types.int32, result]))(given), emit

    return intrinsic(typed)


def _typed_message(_: Any) -> Any:
    """This thread's latest message, which is ASCII. It is borrowed, so that raising it leaks no copy."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        text = context.make_helper(builder, types.unicode_type)
        text.data = _emit_call(builder, "message", _BYTE.as_pointer(), [text._get_ptr_by_name("length")])
        text.kind, text.is_ascii, text.hash = text.kind.type(1), text.is_ascii.type(1), text.hash.type(-1)
        return text._getvalue()

    return types.unicode_type(), emit


_message: Any = intrinsic(_typed_message)


@register_jitable
def fail(status: int) -> None:
    if status == _BAD_VALUE:
        raise BadInput(_message())
    if status == _NO_MEMORY:
        raise MemoryError(_message())
    raise RuntimeError(_message())
