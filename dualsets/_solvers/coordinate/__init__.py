"""Coordinate descent on a quadratic with an ℓ₁ penalty, for the Newton solver's proximal steps."""
