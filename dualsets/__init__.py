"""Convex losses and uncertainty sets: two views of one classifier, with proof that they agree."""

from dualsets import _legacy, plot  # noqa: F401 (importing _legacy lets old pickles load)
from dualsets._api.conic import dual_program, primal_program
from dualsets._api.distance import minimum_distance
from dualsets._api.from_sets import loss_from_sets
from dualsets._api.mpm import kappa_max
from dualsets._api.nu_range import nu_range
from dualsets._api.solve import solve, solve_path
from dualsets._api.verify import verify_duality
from dualsets._audit.generalization import error_bound
from dualsets._audit.radii import certified_radius, worst_case_error
from dualsets._audit.scorer import robust_scorer
from dualsets._certificate.solution import Solution
from dualsets._estimators.minimum_distance import MinimumDistanceClassifier
from dualsets._estimators.mpm import MPMClassifier
from dualsets._estimators.random_features import RandomFourierFeatures
from dualsets._estimators.search.search_cv import PathSearchCV
from dualsets._estimators.streaming.classifier import KernelSGDClassifier
from dualsets._estimators.svm.nu_svc import NuSVC
from dualsets._estimators.svm.one_class import OneClassSVM
from dualsets._estimators.svm.robust import RobustNuSVC
from dualsets._estimators.svm.svc import SVC
from dualsets._estimators.uncertainty_set import UncertaintySetClassifier
from dualsets._estimators.wasserstein import WassersteinClassifier
from dualsets._kernels.functions import RBF, Laplacian, Polynomial
from dualsets._losses.base import Loss
from dualsets._losses.check import check_loss
from dualsets._losses.entropic import Exponential, Logistic
from dualsets._losses.piecewise import EstimationError, Hinge, NuHinge, Quadratic, TruncatedQuadratic
from dualsets._model.problem import Problem
from dualsets._model.wasserstein import WassersteinProblem
from dualsets._norms import GroupNorm
from dualsets._sets.ball import Ball
from dualsets._sets.convex import ConvexSet
from dualsets._sets.ellipsoid import Ellipsoid
from dualsets._sets.family import UncertaintySet
from dualsets._sets.hulls import ConvexHull, ReducedConvexHull
from dualsets._sets.reweighting import KL, ChiSquare, CVaR, Divergence, TotalVariation, WorstGroup
from dualsets._utils.errors import OverlapWarning, UnboundedProblemError

__version__ = "0.2.0"

__all__ = [
    "KL",
    "RBF",
    "SVC",
    "Ball",
    "CVaR",
    "ChiSquare",
    "ConvexHull",
    "ConvexSet",
    "Divergence",
    "Ellipsoid",
    "EstimationError",
    "Exponential",
    "GroupNorm",
    "Hinge",
    "KernelSGDClassifier",
    "Laplacian",
    "Logistic",
    "Loss",
    "MPMClassifier",
    "MinimumDistanceClassifier",
    "NuHinge",
    "NuSVC",
    "OneClassSVM",
    "OverlapWarning",
    "PathSearchCV",
    "Polynomial",
    "Problem",
    "Quadratic",
    "RandomFourierFeatures",
    "ReducedConvexHull",
    "RobustNuSVC",
    "Solution",
    "TotalVariation",
    "TruncatedQuadratic",
    "UnboundedProblemError",
    "UncertaintySet",
    "UncertaintySetClassifier",
    "WassersteinClassifier",
    "WassersteinProblem",
    "WorstGroup",
    "certified_radius",
    "check_loss",
    "dual_program",
    "error_bound",
    "kappa_max",
    "loss_from_sets",
    "minimum_distance",
    "nu_range",
    "plot",
    "primal_program",
    "robust_scorer",
    "solve",
    "solve_path",
    "verify_duality",
    "worst_case_error",
]
