"""`python -m driftarm.lab.tuning`: fits constants again, and prints them beside those in use."""

from typing import Annotated

from typer import Option, Typer

from ...detectors import thresholds
from . import auto, multiscale

app = Typer(add_completion=False)
Seed = Annotated[int, Option(min=0)]


@app.command("auto")
def fit_auto(
    scenarios: Annotated[int, Option(min=1, help="To fit on, and as many to check on.")] = 200,
    candidates: Annotated[int, Option(min=1, help="Sets of constants to try.")] = 150,
    seed: Seed = 0,
) -> None:
    """Search for the constants of `auto`, starting from those in use."""
    fitting, checking = (auto.random_scenarios(scenarios, seed, part) for part in (0, 1))
    best = auto.IN_USE
    for best, ratio in auto.search(auto.IN_USE, fitting, candidates, seed):  # noqa: B007
        print(f"regret {ratio:.3f} of that with the constants in use", flush=True)
    _show(best, auto.IN_USE)
    ratio = auto.regret(best, checking) / auto.regret(auto.IN_USE, checking)
    print(f"On {scenarios} other scenarios, regret is {ratio:.3f} of that with those in use.")


@app.command("multiscale")
def fit_multiscale(
    samples: Annotated[float, Option(min=1e6, help="For each rate and length of stream.")] = 1e8,
    seed: Seed = 0,
) -> None:
    """Fit the `multiscale` threshold to simulated steady streams."""
    quantiles = []
    for quantile in multiscale.measure(samples, seed):
        quantiles.append(quantile)
        rate, length, delta, excess = quantile
        print(f"rate {rate:<6g} length {length:<7,} δ {delta:<7g} needs {excess:.2f}", flush=True)
    fitted = multiscale.fit(quantiles)
    _show(fitted, {name: getattr(thresholds, name) for name in fitted})


def _show(fitted: dict[str, float], in_use: dict[str, float]) -> None:
    for name, value in fitted.items():
        print(f"{name} = {value:.3g}  # in use: {in_use[name]:g}")


app()
