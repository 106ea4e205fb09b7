"""Norms of w, each with its dual norm ‖v‖* = max {v·w : ‖w‖ ≤ 1} and its prox."""

from dualsets._norms.norms import L1, L2, GroupNorm, LInf, Norm, as_norm, dual_of

__all__ = ["L1", "L2", "GroupNorm", "LInf", "Norm", "as_norm", "dual_of"]
