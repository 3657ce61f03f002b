"""Pass a named tuple of arrays between kernels as one pointer (part of `_phylo.compiled`).

Numba would pass every field of every array as an argument of its own, which takes longer than a
small kernel runs, and most of the time to compile.
"""

from collections.abc import Callable
from typing import Any, TypeVar
from zlib import crc32

from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate

T = TypeVar("T")
_extending: Any = extending
_cgutils: Any = cgutils


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        # Entry points that different runs compiled are linked by name. Without the fields' types,
        # one in double precision could be given another's kernel in single precision.
        return f"{self.target.instance_class.__name__}{crc32(self.name.encode())}", ()


@_extending.register_model(_Reference)
class _Model(_extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, reference: _Reference) -> None:
        pointer = manager.lookup(reference.target).get_value_type().as_pointer()
        super().__init__(manager, reference, pointer)


@_extending.infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:  # type: ignore[override]
        field = reference.target[reference.target.fields.index(name)]
        return _Reference(field) if isinstance(field, types.BaseNamedTuple) else field


def _field(context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    index = reference.target.fields.index(name)
    place = _cgutils.gep_inbounds(builder, pointer, 0, index)
    nested = isinstance(reference.target[index], types.BaseNamedTuple)
    return place if nested else builder.load(place)


_extending.lower_getattr_generic(_Reference)(_field)


def _by_reference(_: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _cgutils.alloca_once_value(builder, arguments[0])

    return _Reference(value)(value), lower


by_reference: Callable[[T], T] = _extending.intrinsic(_by_reference)
"""Its result has the tuple's fields, and is valid until the calling kernel returns."""
