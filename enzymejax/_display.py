"""Lets values of any layer show themselves through the report layer, without importing it up front."""

from importlib import import_module


class Displayed:
    """Gives Jupyter the same HTML that the report uses."""

    def _repr_html_(self) -> str:
        return import_module("enzymejax.report.display").to_html(self)


def summary_text(value: object) -> str:
    """The readable summary of a search result."""
    return import_module("enzymejax.report.summary").summarise(value)
