"""The mechanisms that a search may visit: where it starts, and the moves that lead on."""
