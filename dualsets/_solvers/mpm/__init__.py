"""The two ellipsoids of the minimax probability machine."""
