"""Argument checks, warnings, threads, compilation and root finding."""
