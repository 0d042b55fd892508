"""Readers of the printed equations, which share no code with the printers.

Each turns its format into statements `(name, Python source)` and conditions, for `evaluate`.
"""

import json
import re
import xml.etree.ElementTree as ET

import mpmath

GREEK = {"alpha": "α", "beta": "β", "mu": "μ", "Delta": "Δ"}
COMMANDS = GREEK | {"backslash": "\\", "wedge": "^", "sim": "~", "lbrack": "[", "rbrack": "]", "to": "→"}


def evaluate(statements, values, concentrations, absent=0):
    """v from statements, of which `(None, names)` makes the next v hold where those names are zero.

    With `absent`, that concentration stands in for each zero.
    """
    known = {name: mpmath.mpf(value) for name, value in values.items() if value}
    definitions, condition, chosen = {}, None, None
    for name, source in statements:
        if name is None:
            condition = source
        elif name == "v" and condition:
            if chosen is None and not absent and not any(concentrations[x] for x in condition):
                chosen = source
        else:
            assert name not in definitions and name not in values, name
            definitions[name] = source

    def run(source):
        return eval(source, {"c": lambda name: mpmath.mpf(concentrations[name] or absent), "k": constant})

    def constant(name):
        if name not in known:
            known[name] = run(definitions[name])
        return known[name]

    with mpmath.workdps(40):
        return float(run(chosen or definitions["v"]))


def read_text(text, constants):
    """`law.equation`. A bare word is a constant if it is defined or among `constants`."""
    quoted = r'"(?:[^"\\]|\\.)*"'
    pairs = [part.strip().split(" = ", 1) for part in re.findall(rf'(?:{quoted}|[^;"])+', text)]
    constants = {*constants, *(name for name, _ in pairs)}

    def word(match):
        if match[0][0] == '"':
            return f"c({json.loads(match[0])!r})"
        return "**" if match[0] == "^" else f"{'k' if match[0] in constants else 'c'}({match[0]!r})"

    return [(name, re.sub(rf"{quoted}|\^|[^\W\d]\w*", word, source)) for name, source in pairs]


def _constant(letter, above, below):
    name = letter + above + (below and "_" + below.replace("→", ",to,").replace(",", "_"))
    return f"k({'Keq' if name == 'K_eq' else name!r})"


def _statements(rows):
    """From rows of Python, in which words have become `words(...)`."""
    statements = []
    for row in rows:
        if row.startswith(("words('If", "words('Otherwise")):
            statements.append((None, [eval(x) for x in re.findall(r"c\(('.*?'|\".*?\")\)=", row)]))
        elif match := re.match(r"k\('(\w+)'\)=(.*?)(?:words\(.*)?$", row):
            statements.append((match[1], match[2]))
        elif not row.startswith("words"):
            statements[-1] = (statements[-1][0], statements[-1][1] + row)
    return statements


def read_latex(text):
    first, *rows, last = text.split("\n")
    assert (first, last) == (r"\begin{aligned}", r"\end{aligned}")
    upright = r"\\mathrm\{((?:\\text\{.\}|\\[_$%&#{} ]|\{\\[A-Za-z]+\}|\{[+=<>|*:]\}|[A-Za-z0-9,./()])*)\}"

    def plain(escaped):
        piece = r"\\text\{(.)\}|\{\\([A-Za-z]+)\}|\\(.)|\{(.)\}"
        return re.sub(piece, lambda m: m[1] or m[3] or m[4] or COMMANDS[m[2]], escaped or "")

    rules = [
        (rf"\[{upright}\]", lambda m: f"c({plain(m[1])!r})"),
        (
            rf"([A-Za-z])(?:\^\{{{upright}\}})?(?:_\{{{upright}\}})?",
            lambda m: _constant(m[1], plain(m[2]), plain(m[3])),
        ),
        (upright, lambda m: f"words({plain(m[1])!r})"),
        (r"\\qquad\{\}| ", lambda m: ""),
        (r"\\dfrac\{", lambda m: "(1*("),
        (r"\}\{", lambda m: ")/("),
        (r"\}\^\{", lambda m: ")**("),
        (r"\{", lambda m: "(("),
        (r"\}", lambda m: "))"),
        (r"\\,|\\times", lambda m: "*"),
        (r"\\(?:left|right)([()])", lambda m: m[1]),
        (r"[\d.+=/-]", lambda m: m[0]),
    ]
    rules = [(re.compile(pattern), write) for pattern, write in rules]

    def python(row):
        pieces, position = [], 1
        while position < len(row):
            match, write = next((m, write) for rule, write in rules if (m := rule.match(row, position)))
            pieces.append(write(match))
            position = match.end()
        return "".join(pieces)

    return _statements(python(row.removesuffix(r" \\")) for row in rows)


def read_mathml(text):
    def python(node):
        tag, inside = node.tag.partition("}")[2], (node.text or "").replace("\xa0", " ")
        if tag == "mtext":
            return f"c({inside[1:-1]!r})" if inside[0] == "[" else f"words({inside!r})"
        if tag == "mi":
            return inside and _constant(inside, "", "")
        if tag in ("mn", "mo"):
            return inside.replace("−", "-").replace("×", "*")
        if tag == "mspace":
            return "*" if node.get("width") == "0.17em" else ""
        if tag in ("msub", "msubsup"):
            return _constant(node[0].text, node[2].text if len(node) > 2 else "", node[1].text)
        if tag == "msup" and node[0].tag.endswith("mi"):
            return _constant(node[0].text, node[1].text, "")
        if tag in ("mfrac", "msup"):
            return f"(({python(node[0])}){'/' if tag == 'mfrac' else '**'}({python(node[1])}))"
        assert tag in ("mrow", "mtd", "mtr"), tag
        return "".join(map(python, node))

    return _statements(map(python, ET.fromstring(text)[0]))
