"""A rate law in LaTeX, for amsmath, MathJax and KaTeX."""

from enzymejax.exports.layout import Name, Typesetter
from enzymejax.exports.source import Fitted, Params, greek_name, source_of
from enzymejax.laws.law import RateLaw

_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"  # the letters that have a command
_ESCAPES = (
    {letter: f"\\{letter}" for letter in "_$%&#{} "}
    | {letter: f"{{\\{greek_name(letter)}}}" for letter in _GREEK}
    | {"\\": r"{\backslash}", "^": r"{\wedge}", "~": r"{\sim}", "[": r"{\lbrack}", "]": r"{\rbrack}"}
    | {letter: f"{{{letter}}}" for letter in "+=<>|*:"}
    | {"→": r"{\to}"}
)


def _upright(text: str) -> str:
    """Any text in mathematics mode, where the three renderers agree on the escapes."""

    def escaped(letter: str) -> str:
        is_plain = letter.isascii() and (letter.isalnum() or letter in ",./()")
        return _ESCAPES.get(letter) or (letter if is_plain else f"\\text{{{letter}}}")

    return f"\\mathrm{{{''.join(map(escaped, text))}}}"


class _Latex(Typesetter):
    def concentration(self, name: str) -> str:
        return f"[{_upright(name)}]"

    def constant(self, name: Name) -> str:
        letter, above, below = name
        return letter + (above and f"^{{{_upright(above)}}}") + (below and f"_{{{_upright(below)}}}")

    def number(self, digits: str) -> str:
        return digits

    def sign(self, sign: str) -> str:
        return {" ": r"\,", "×": r" \times "}.get(sign, f" {sign} ")

    def fraction(self, above: str, below: str) -> str:
        return f"\\dfrac{{{above}}}{{{below}}}"

    def raised(self, base: str, exponent: str) -> str:
        return f"{{{base}}}^{{{exponent.replace(' ', '')}}}"

    def brackets(self, inside: str) -> str:
        return f"\\left({inside}\\right)"

    def words(self, text: str) -> str:
        return _upright(text)

    def row(self, content: str, continues: bool = False) -> str:
        return ("&\\qquad{}" if continues else "&") + content


def to_latex(
    fit: Fitted | RateLaw,
    params: Params | None = None,
    *,
    width: float = 45,
    limits: bool = False,
    digits: int = 4,
) -> str:
    """The equation as an `aligned` environment, to be placed in display mathematics.

    Parameters
    ----------
    fit, params
        A fit, or a law with or without parameters. Values are listed last, to `digits` significant digits.
    width
        The widest row in ems; 45 is a 16 cm line at 10 pt. Longer sums are broken, and parts named.
    limits
        Whether to write out the cases in which zero concentrations make the formula 0/0.
    """
    rows = _Latex().rows(source_of(fit, params), width, limits, digits)
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
