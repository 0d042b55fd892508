"""Imports point one way, down the layers."""

import ast
from pathlib import Path

import enzymejax

LAYERS = [
    {"_version", "_display", "errors"},
    {"model"},
    {"laws"},
    {"space", "data"},
    {"fitting"},
    {"search", "identifiability"},
    {"exports", "planning"},
    {"report"},
    {"cli"},
    {"__init__", "__main__"},
]
HEIGHT = {part: height for height, parts in enumerate(LAYERS) for part in parts}
ROOT = Path(enzymejax.__file__).parent


def imports():
    for path in ROOT.rglob("*.py"):
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield part, node.module


def test_no_import_points_up_or_sideways():
    inner = {(part, module.split(".")[1]) for part, module in imports() if module.startswith("enzymejax.")}
    assert len(inner) > 20
    assert [(a, b) for a, b in inner if a != b and HEIGHT[b] >= HEIGHT[a]] == []


def test_the_model_knows_no_jax():
    assert not {module for part, module in imports() if part == "model"} & {"jax", "jax.numpy", "equinox"}


def test_every_public_name_loads():
    assert all(getattr(enzymejax, name) is not None for name in enzymejax.__all__)
