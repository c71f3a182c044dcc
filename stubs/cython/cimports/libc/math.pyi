from math import asinh, log, pow, sqrt

__all__ = ["asinh", "log", "pow", "sqrt"]
