"""A rate law for other tools: LaTeX, MathML, SymPy, NumPy source and SBML, all from one expression tree."""
