"""The linear solver: an augmented Lagrangian with semismooth Newton steps."""
