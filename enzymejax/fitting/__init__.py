"""The batched solver, and fits made with it."""
