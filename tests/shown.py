"""Fits and a search to display, and a reader for the pages."""

import base64
import functools
from html.parser import HTMLParser
from xml.etree import ElementTree

import pandas as pd

import enzymejax as ej
from enzymejax.fitting.problem import Problem

SUBSTRATE, INHIBITOR = "_$S$ <b>", '=\\x"&lt;'
GROUPS = ["<script>x</script>", "_$\\bad{$", "=1+1 \"a\" 'b'", "</svg><img src=x>"]


def fit_at_truth(reaction, mechanism, design, *, noise="log", relative=True, **simulation):
    """A Fit at the constants that simulated its data, which takes no solver."""
    law = ej.rate_law(reaction, mechanism)
    params = dict.fromkeys(law.parameter_names, 2.0)
    frame = ej.simulate(law, params, design, **{"noise": 0.05, "seed": 1} | simulation)
    problem = Problem.of(ej.read_data(frame, reaction), noise, relative)
    return ej.Fit(law, params, 0.0025, True, problem, 1.0 if relative else None, law.n_params)


@functools.cache
def search():
    """Competitive inhibition in four oddly named experiments. The last is noisy, and row 1 is a blank."""
    reaction = ej.Reaction([SUBSTRATE], inhibitors=[INHIBITOR])
    law = ej.rate_law(reaction, ej.textbook_mechanism("competitive", reaction))
    rows = [(group, s, i) for group in GROUPS for s in (0.2, 0.5, 1, 2, 5, 10) for i in (0, 1, 4)]
    design = pd.DataFrame([(GROUPS[0], 0, 0), *rows], columns=["group", SUBSTRATE, INHIBITOR])
    params = dict.fromkeys(law.parameter_names, 1.5)
    quiet, noisy = (ej.simulate(law, params, design, noise=sd, seed=3, group_scale=1) for sd in (0.03, 0.2))
    quiet.loc[quiet["group"] == GROUPS[-1], "Rate"] = noisy["Rate"]
    frame = quiet.rename(columns={name: f"{name} (mM)" for name in reaction.metabolites})
    return ej.identify_rate_equation(reaction, ej.read_data(frame, reaction), show_progress=False)


@functools.cache
def profiles():
    return ej.profile_likelihood(search().fit)


class Page(HTMLParser):
    """The elements, the text by section, the table rows, and the text inside the pictures."""

    def __init__(self, markup):
        super().__init__()
        self.elements, self.rows, self.drawn, self.sections = [], [], [], {"": ""}
        self._section, self._in_cell = "", False
        self.feed(markup)

    def handle_starttag(self, name, attributes):
        attributes = dict(attributes)
        self.elements.append((name, attributes))
        if name == "section":
            self._section = attributes["id"]
            self.sections[self._section] = ""
        elif name == "tr":
            self.rows.append([])
        elif name == "td":
            self.rows[-1].append("")
            self._in_cell = True
        elif name == "img":
            svg = ElementTree.fromstring(base64.b64decode(attributes["src"].partition(",")[2]))
            self.drawn += ["".join(text.itertext()) for text in svg.findall(".//{*}text")]

    def handle_endtag(self, name):
        self._in_cell &= name != "td"

    def handle_data(self, text):
        self.sections[self._section] += text
        if self._in_cell:
            self.rows[-1][-1] += text

    @property
    def text(self):
        return "".join(self.sections.values())
