"""Reactions, mechanisms and their notation: plain immutable values, without JAX."""
