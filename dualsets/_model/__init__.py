"""A problem as the user states it, and the parts that solvers see."""
