"""Both sides of the duality in CVXPY."""
