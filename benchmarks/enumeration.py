"""Time the two largest enumerations that EnzymeRates.jl recorded, each as a fresh process.

    python benchmarks/enumeration.py

Our times include starting Python and importing the package. The peer's were recorded on another machine,
after compilation, so the ratio is indicative. Our lists are longer: each chemical step of a ping-pong
route takes its turn as the slow one.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

RECORDED = Path(__file__).parents[1] / "tests" / "peer" / "enumeration.json"
PROGRAM = """
import json, sys
import enzymejax as ej
print(len(getattr(ej, sys.argv[1])(ej.Reaction(**json.loads(sys.argv[2])))))
"""
# The recorded entry, the function, the number of mechanisms that the rules give, and the target in seconds.
CASES = [
    ("seeds", "PKM2-typed", "seed_mechanisms", 1_328, 5),
    ("initial", "ter-ter", "init_mechanisms", 61_885, 20),
]


def keywords_of(source: dict) -> dict:
    regulators = {name: entry["type"] for name, entry in source["allosteric_regulators"].items()}
    return {
        "substrates": source["substrates"],
        "products": source["products"],
        "Keq": 2.0,
        "oligomeric_state": source["catalytic_multiplicities"] if regulators else None,
        "allosteric_regulators": regulators,
        "ping_pong": "any",
    }


def main() -> None:
    recorded = json.loads(RECORDED.read_text())
    print(f"{'case':<12}{'ours':>8}{'seconds':>9}{'target':>8}{'peer':>8}{'recorded s':>12}{'ratio':>7}")
    for section, name, function, expected, target in CASES:
        entry = next(entry for entry in recorded[section] if entry["id"] == name)
        command = [sys.executable, "-c", PROGRAM, function, json.dumps(keywords_of(entry["reaction"]))]
        start = time.perf_counter()
        count = int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        seconds = time.perf_counter() - start
        print(
            f"{name:<12}{count:>8,}{seconds:>9.2f}{target:>8}{entry['count']:>8,}"
            f"{entry['cpu_s']:>12.1f}{entry['cpu_s'] / seconds:>7.0f}"
        )
        if count != expected:
            sys.exit(f"{name} should have {expected:,} mechanisms.")


if __name__ == "__main__":
    main()
