from ._version import __version__ as __version__
from .errors import InputError as InputError
from .model.mechanism import Mechanism as Mechanism
from .model.reaction import Reaction as Reaction
from .laws.law import RateLaw as RateLaw
from .laws.law import rate_law as rate_law
