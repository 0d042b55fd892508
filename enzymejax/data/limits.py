"""The largest data that are read."""

from enzymejax.errors import InputError

MAX_ROWS = 500_000
MAX_GROUPS = 5_000
MAX_COLUMNS = 2_000
MAX_CELLS = 20_000_000
MAX_BYTES = 200_000_000  # for a workbook, also once unpacked
HEADER_ROWS = 200  # how far down the header may be


def refuse_past(count: int, limit: int, what: str, place: str) -> None:
    """Stop if `place` has more than `limit` of something."""
    if count > limit:
        raise InputError(
            f"{place} has more than {limit:,} {what}, which is the limit. Use a part of the data."
        )
