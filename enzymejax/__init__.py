"""Find an enzyme's rate equation from measured rates.

The public names load on first use, so that the command line starts without JAX or pandas.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
