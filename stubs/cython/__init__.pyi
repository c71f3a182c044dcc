"""Cython's names for mypy, to which a machine type is the Python type that it stands for."""

import builtins
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, overload

_T = TypeVar("_T")

compiled: bool

ssize_t: TypeAlias = builtins.int
longlong: TypeAlias = builtins.int
ulonglong: TypeAlias = builtins.int
uchar: TypeAlias = builtins.int
bint: TypeAlias = bool
Py_UCS4: TypeAlias = str
void: TypeAlias = None

# Only ever the items of arrays.
char: Any
short: Any
ushort: Any
int: Any
slonglong: Any
double: Any
const_int: Any
const_longlong: Any

@overload
def declare(kind: object, *, visibility: str = ...) -> Any: ...
@overload
def declare(kind: object, value: _T) -> _T: ...
def cclass(it: _T) -> _T: ...
def cfunc(it: _T) -> _T: ...
def final(it: _T) -> _T: ...
def inline(it: _T) -> _T: ...
def no_gc(it: _T) -> _T: ...
def locals(**kinds: object) -> Callable[[_T], _T]: ...
def freelist(size: builtins.int) -> Callable[[_T], _T]: ...
def exceptval(*, check: bool) -> Callable[[_T], _T]: ...
def boundscheck(wanted: bool) -> Callable[[_T], _T]: ...
