"""What a user might have written. The stored pickles name these, so they stay here under these names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import dualsets as ds


class Power(ds.Loss):
    def __init__(self, exponent):
        self.exponent = exponent

    def value(self, z):
        return np.maximum(1 + z, 0) ** self.exponent

    def derivative(self, z):
        return self.exponent * np.maximum(1 + z, 0) ** (self.exponent - 1)


class Slotted(Power):
    __slots__ = ("exponent",)


class OwnState(Power):
    def __getstate__(self):
        return [self.exponent]

    def __setstate__(self, state):
        (self.exponent,) = state


class OwnReduce(Power):
    def __reduce__(self):
        return type(self), (self.exponent,)


@dataclass(frozen=True)
class Frozen(Power):
    exponent: float


class Box(ds.ConvexSet):
    def __init__(self, low, high):
        self.low, self.high, self.dimension = low, high, len(low)

    @cached_property
    def corners(self):
        return np.array([self.low, self.high])

    def support_point(self, direction):
        return np.where(np.asarray(direction) > 0, *self.corners[::-1])


class Labelled(ds.NuSVC):
    """It has fewer parameters than its base, and one more."""

    def __init__(self, nu=0.5, title="mine"):
        super().__init__(nu=nu, kernel="linear")
        self.title = title


def cubic_kernel(A, B):
    return (1 + A @ B.T / 4) ** 3


def conjugate(a):
    return a * a / 4 - a


def conjugate_expression(a):
    return a**2 / 4 - a


def squared_norm(z):
    return z @ z


def step_size(t):
    return 1 / (10 + t)


def averaging(t):
    return 1 / t
