"""Cython's names for mypy, to which a machine type is the Python type that it stands for."""

import builtins
from collections.abc import Callable
from typing import Any, TypeVar, overload

_T = TypeVar("_T")

compiled: bool

type ssize_t = builtins.int
type longlong = builtins.int
type ulonglong = builtins.int
type uchar = builtins.int
type bint = bool
type Py_UCS4 = str
type void = None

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
def declare[T](kind: object, value: _T) -> _T: ...
def cclass[T](it: _T) -> _T: ...
def cfunc[T](it: _T) -> _T: ...
def ccall[T](it: _T) -> _T: ...
def final[T](it: _T) -> _T: ...
def inline[T](it: _T) -> _T: ...
def no_gc[T](it: _T) -> _T: ...
def locals(**kinds: object) -> Callable[[_T], _T]: ...
def freelist(size: builtins.int) -> Callable[[_T], _T]: ...
def exceptval(*, check: bool) -> Callable[[_T], _T]: ...
def boundscheck(wanted: bool) -> Callable[[_T], _T]: ...
