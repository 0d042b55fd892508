"""From a mechanism to its rate law."""
