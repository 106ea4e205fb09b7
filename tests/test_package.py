"""The package as a whole: its layers, its imports and its public names."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import dualsets as ds

PACKAGE = Path(ds.__file__).parent
# From the top down. A module may import from its own layer and from those below it.
LAYERS = [
    {"__init__"},
    {"plot", "_legacy"},
    {"_audit"},
    {"_estimators"},
    {"_api"},
    {"_solvers"},
    {"_certificate"},
    {"_model"},
    {"_sets"},
    {"_losses", "_kernels", "_norms"},
    {"_rows"},
    {"_utils"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
# These are released. A name may be added, and none may leave.
PUBLIC = """
    Loss NuHinge Hinge TruncatedQuadratic Quadratic Exponential Logistic EstimationError check_loss
    loss_from_sets ConvexSet ConvexHull ReducedConvexHull Ellipsoid UncertaintySet minimum_distance nu_range
    kappa_max RBF Laplacian Polynomial Problem Solution solve solve_path verify_duality primal_program
    dual_program UncertaintySetClassifier SVC NuSVC MPMClassifier KernelSGDClassifier RobustNuSVC
    RandomFourierFeatures UnboundedProblemError OverlapWarning plot
    PathSearchCV
    MinimumDistanceClassifier certified_radius worst_case_error
    Ball
    GroupNorm WassersteinProblem WassersteinClassifier
    CVaR ChiSquare KL TotalVariation WorstGroup Divergence robust_scorer error_bound OneClassSVM
"""


def imported_modules(path):
    """Every module that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "Imports are absolute, so that this test can read them."
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("path", sorted(PACKAGE.rglob("*.py")), ids=lambda p: str(p.relative_to(PACKAGE)))
def test_imports_go_down_the_layers(path):
    own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    for module in imported_modules(path):
        top, *rest = module.split(".")
        assert top != "dualsets" or DEPTH[rest[0]] >= DEPTH[own], module
        assert top != "matplotlib" or own == "plot", module
        assert top != "sklearn" or not any(part.startswith("_") for part in rest), module


def test_importing_and_a_linear_fit_load_nothing_heavy():
    code = (
        "import sys, dualsets; dualsets.UncertaintySetClassifier().fit([[0], [1], [3], [4]], [0, 0, 1, 1]);"
        "print(sorted({'cvxpy', 'matplotlib', 'dask'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=PACKAGE.parent)
    assert result.stdout.strip() == "[]", result.stderr


def test_the_public_names_include_the_released_ones():
    assert set(PUBLIC.split()) <= set(ds.__all__) == {name for name in vars(ds) if not name.startswith("_")}


@pytest.mark.parametrize("name", ds.__all__)
def test_every_public_name_is_documented(name):
    thing = getattr(ds, name)
    assert thing.__doc__
    for member_name, member in inspect.getmembers(thing) if inspect.isclass(thing) else ():
        function = member.fget if isinstance(member, property) else member
        if not member_name.startswith("_") and getattr(function, "__module__", "").startswith("dualsets"):
            assert inspect.getdoc(member), member_name
