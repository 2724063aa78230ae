"""Each family's kernels against its density."""

import math
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.detectors import DETECTORS, bank
from driftarm.detectors.dispersion import LastCount, note_count
from driftarm.detectors.interface import Dispersion
from driftarm.kernels.tables import table

MEANS = st.floats(0.05, 0.95)
# Each family's values, and the probability of a value at a mean. The Gaussian's are a fine grid.
DENSITIES = {
    "bernoulli": ([0, 1], lambda x, mean: mean if x else 1 - mean),
    "poisson": (range(30), lambda x, mean: math.exp(-mean) * mean**x / math.factorial(x)),
    "gaussian": (
        [step / 4 for step in range(-40, 40)],
        lambda x, mean: math.exp(-((x - mean) ** 2) / 2) / math.sqrt(2 * math.pi) / 4,
    ),
}
FAMILIES = {each.algorithm.family.name: each.algorithm.family for each in DETECTORS.values()}


@pytest.mark.parametrize("name", FAMILIES)
@given(MEANS, MEANS)
def test_a_family_agrees_with_its_density(name, p, q):
    family, (values, density) = FAMILIES[name], DENSITIES[name]
    ratios = [math.log(density(x, p) / density(x, q)) for x in values]
    divergence = sum(density(x, p) * ratio for x, ratio in zip(values, ratios, strict=True))
    assert family.divergence(p, q) == pytest.approx(divergence, abs=1e-9)
    assert family.log_ratio(sum(values), len(values), p, q) == pytest.approx(sum(ratios), abs=1e-9)
    variance = sum(density(x, p) * (x - p) ** 2 for x in values)
    expected = math.nan if name == "gaussian" else variance
    assert family.variance(p) == pytest.approx(expected, nan_ok=True)


def test_the_stored_codes_of_families_never_change():
    codes = {name: bank.code_of(FAMILIES[name].name) for name in DENSITIES}
    assert codes == {"bernoulli": 3203842906, "poisson": 2077640106, "gaussian": 2670780051}


@given(st.lists(st.integers(430, 570), min_size=2, max_size=50))
def test_the_dispersion_is_the_mean_squared_step_with_a_margin(counts):
    dispersion, last = table(Dispersion, 1)[0], table(LastCount, 1)[0]
    for count in counts:
        note_count(dispersion, last, float(count), 1000.0, 1.0)
    steps = [(a - b) ** 2 / 2000 for a, b in pairwise(counts)]  # all below the cap
    estimate = (sum(steps) + 1) / (len(steps) + 1) * (1 + 10 / (len(steps) + 2))
    assert dispersion.factor == pytest.approx(max(1, estimate))
