"""The places of a certificate's figures, where compiled code keeps them in an array."""

INTERCEPT, MARGIN, PRIMAL, DUAL, RELATIVE_GAP, DISTANCE, N_ITER, SETTLED = range(8)
N_FIGURES = 8
