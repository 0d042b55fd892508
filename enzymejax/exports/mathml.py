"""A rate law in presentation MathML, which browsers draw without scripts or downloads."""

from html import escape

from enzymejax.exports.layout import INDENT, Name, Typesetter
from enzymejax.exports.source import Fitted, Params, source_of
from enzymejax.laws.law import RateLaw


def _text(text: str) -> str:
    # A reference keeps the dollar sign from MathJax, which would take it for the start of a formula.
    return f"<mtext>{escape(text).replace('$', '&#36;').replace(' ', '&#160;')}</mtext>"


class _MathML(Typesetter):
    def concentration(self, name: str) -> str:
        return _text(f"[{name}]")

    def constant(self, name: Name) -> str:
        letter, above, below = name
        tag = "msubsup" if above and below else "msup" if above else "msub" if below else ""
        inside = f"<mi>{letter}</mi>" + "".join(_text(script) for script in (below, above) if script)
        return f"<{tag}>{inside}</{tag}>" if tag else inside

    def number(self, digits: str) -> str:
        return f"<mn>{digits}</mn>"

    def sign(self, sign: str) -> str:
        return '<mspace width="0.17em"></mspace>' if sign == " " else f"<mo>{sign.replace('-', '−')}</mo>"

    def fraction(self, above: str, below: str) -> str:
        # Without these attributes, each fraction inside another is set smaller.
        halves = (f'<mrow displaystyle="true" scriptlevel="0">{half}</mrow>' for half in (above, below))
        return f"<mfrac>{''.join(halves)}</mfrac>"

    def raised(self, base: str, exponent: str) -> str:
        return f"<msup><mrow>{base}</mrow><mrow>{exponent}</mrow></msup>"

    def brackets(self, inside: str) -> str:
        return f"<mrow><mo>(</mo>{inside}<mo>)</mo></mrow>"

    def words(self, text: str) -> str:
        return _text(text)

    def row(self, content: str, continues: bool = False) -> str:
        indent = f'<mspace width="{INDENT:g}em"></mspace><mi></mi>' * continues
        style = "text-align:left;text-align:-webkit-left;padding:0.35em 0"
        return f'<mtr><mtd style="{style}"><mrow>{indent}{content}</mrow></mtd></mtr>'


def to_mathml(
    fit: Fitted | RateLaw,
    params: Params | None = None,
    *,
    width: float = 52,
    limits: bool = False,
    digits: int = 4,
) -> str:
    """The equation as one `<math>` element, valid as HTML and as XML.

    The arguments are those of `to_latex`. The default `width` of 52 ems is 832 pixels at a 16-pixel font.
    """
    rows = "\n".join(_MathML().rows(source_of(fit, params), width, limits, digits))
    return (
        '<math xmlns="http://www.w3.org/1998/Math/MathML" display="block">'
        f'<mtable columnalign="left" displaystyle="true">\n{rows}\n</mtable></math>'
    )
