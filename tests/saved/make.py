"""Save a search on simulated rates, with its profiles and its fit, as the fixture of the current format.

    python tests/saved/make.py

Once a release has written a format, its fixture must stay as it is: it proves that later releases open it.
"""

import shutil
import sys
from pathlib import Path

from enzymejax import profile_likelihood
from enzymejax.cli.outcome import save_fit
from enzymejax.search.storage import FORMAT_VERSION

sys.path.insert(0, str(Path(__file__).parents[1]))
from small_search import REACTION, search

folder = Path(__file__).parent / f"format-{FORMAT_VERSION}"
shutil.rmtree(folder, ignore_errors=True)
result = search(REACTION.replace(oligomeric_state=2), save_dir=folder, n_cv_candidates=3)
profile_likelihood(result.fit).to_json(folder / "profiles.json")
(folder / "fit").mkdir()
save_fit(result.fit, folder / "fit")
(folder / ".lock").unlink(missing_ok=True)
