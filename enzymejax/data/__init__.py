"""Measured rates: reading, checking and simulating them. Nothing here imports JAX."""
