"""The beam search, cross-validation and the selection of one equation."""
