"""What accompanies the profiles, and the words in which all of it is reported."""

from typing import TYPE_CHECKING, NamedTuple

from scipy.special import chdtrc

from enzymejax.identifiability.profile import FAILURE, Identifiability, ParameterProfile

if TYPE_CHECKING:
    from enzymejax.identifiability.result import IdentifiabilityResult

PROFILE, BOOTSTRAP = "profile", "bootstrap over groups"
MIN_GROUPS = 3  # for a bootstrap
_LEVEL = 0.002  # of the tests on the residuals
_NOTABLE_INFLATION = 1.5  # of variances, so about 20% of an interval's width


class GroupTest(NamedTuple):
    """Whether the groups pull the constants apart more than independent noise would.

    `inflation` is the variance of the constants that the groups' disagreement implies, over the variance
    that independent noise implies.
    """

    inflation: float
    p_value: float

    @property
    def groups_disagree(self) -> bool:
        return self.p_value < _LEVEL and self.inflation > _NOTABLE_INFLATION


class BootstrapInterval(NamedTuple):
    """From resampled groups; None where open. `blind` is the share of resamples blind to the quantity."""

    lower: float | None
    upper: float | None
    blind: float


class Reported(NamedTuple):
    """The interval to quote."""

    lower: float | None
    upper: float | None
    verdict: str
    method: str


def reported(profile: ParameterProfile, resampled: BootstrapInterval | None) -> Reported:
    """The profile's interval, or the range that holds both it and `resampled`."""
    lower, upper, kind = profile.ci_lower, profile.ci_upper, profile.identifiability
    if kind is Identifiability.CONVENTION:
        return Reported(None, None, "fixed by convention, not measured", "")
    if kind is Identifiability.FIXED:
        return Reported(None, None, "fixed, not fitted", "")
    if kind is Identifiability.STRUCTURAL:
        partners = ", ".join(profile.compensated_by)
        cause = f"trades off against {partners}" if partners else "these rates do not depend on it"
        return Reported(lower, upper, f"cannot be determined from this design: {cause}", PROFILE)
    if kind is None:
        failed = FAILURE in (profile.stop_lower, profile.stop_upper) or not profile.valid.all()
        cause = "a refit failed" if failed else "the scan ran out of points"
        return Reported(lower, upper, f"undecided: {cause}", PROFILE)
    if resampled:
        lower = None if lower is None or resampled.lower is None else min(lower, resampled.lower)
        upper = None if upper is None or resampled.upper is None else max(upper, resampled.upper)
    method = PROFILE if (lower, upper) == (profile.ci_lower, profile.ci_upper) else BOOTSTRAP
    if lower is None and upper is None:
        rests = resampled and method == BOOTSTRAP and resampled.blind > 0
        verdict = "rests on too few experiments" if rests else "not determined by these data"
    elif lower is None or upper is None:
        verdict = "only an upper limit" if lower is None else "only a lower limit"
    else:
        verdict = "only roughly determined" if 0 < 10 * lower < upper else "determined"
    return Reported(lower, upper, verdict, method)


def notes(result: "IdentifiabilityResult") -> list[str]:
    """What a reader must know about the intervals, most important first."""
    found, test, fit = [], result.group_test, result.fit
    if test and test.groups_disagree:
        remedy = (
            "Each interval is widened to hold the one from a bootstrap over experiments."
            if result.leads_with_bootstrap
            else f"These intervals are too narrow; a bootstrap over {MIN_GROUPS} or more would widen them."
        )
        chance = "p < 1e-10" if test.p_value < 1e-10 else f"p = {test.p_value:.1g}"
        found.append(
            "The experiments disagree more than the scatter within them explains, which makes the constants "
            f"about {test.inflation**0.5:.1f} times less certain than independent noise would "
            f"({chance}). {remedy}"
        )
    if result.better_optimum:
        found.append(
            f"A better optimum was found (cost {result.cost_min:.6g} against {result.cost:.6g}). The fit was "
            "repeated from there and scanned again, and all values are those of the better fit."
        )
    if not result.settled:
        found.append("Every scan still found a lower cost, so the optimum and its intervals are provisional.")
    df, chi_squared = result.residual_df, 2 * result.cost_min
    if result.noise_sd is None and df > 0 and chdtrc(df, chi_squared) < _LEVEL:
        found.append(
            f"The residuals are {(chi_squared / df) ** 0.5:.1f} times the supplied errors, on which the "
            "profiles rest. Check the errors and the law, or leave sigma out to estimate the noise."
        )
    if not result.settings.reoptimize:
        found.append("The other parameters were frozen in each parameter's scan, which narrows its interval.")
    if fit.problem.relative:
        scale = "kcat" if fit.law.kcat_kind else "the rate at the data's mean concentrations"
        found.append(
            f"Rates are relative, so {scale} is set to {fit.scale_k_to_kcat:g} by convention, and rate "
            "constants are relative to it."
        )
    return found
