import cvxpy as cp
import numpy as np
import pytest

import dualsets as ds
from tests.cases import blobs


@pytest.mark.parametrize(
    "cone", [lambda w: cp.diag(w) + np.eye(2) >> 0, lambda w: cp.PowCone3D(1, 1, w[0], 0.3)]
)
def test_a_cone_that_ecos_lacks_is_refused_with_a_remedy_that_works(cone):
    program = ds.primal_program(ds.Problem(*blobs(20), ds.Quadratic(), radius=0.5))
    constraints = [cone(program.coef)]
    with pytest.raises(ValueError, match=r'ECOS lacks a kind of cone.*conic_solver="CLARABEL"'):
        program.solve(constraints, conic_solver="ECOS")
    changed = program.solve(constraints, conic_solver="CLARABEL")
    assert changed.primal_value == pytest.approx(program.solve().primal_value, abs=1e-5)
