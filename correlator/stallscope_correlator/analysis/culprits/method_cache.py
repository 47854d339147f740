"""Caches the results of a method for one object."""

from collections.abc import Callable
from functools import cache, partial
from types import MethodType
from typing import TypeVar, cast
from weakref import proxy

Method = TypeVar("Method", bound=Callable[..., object])


def cached(method: Method) -> Method:
    """The object may hold the cache. With a plain one that is a cycle, which keeps a step's arrays and manifest."""
    bound = cast(MethodType, method)
    return cast(Method, cache(partial(bound.__func__, proxy(bound.__self__))))
