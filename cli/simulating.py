"""The `simulate` command."""

from typing import Annotated

from typer import Argument, Option
lazy from rich.markup import escape

from .options import Json, Plot
lazy from ..lab.plots import plot_simulation
lazy from ..lab.simulation.problems import find_scenario
lazy from ..lab.simulation.simulate import config_for
lazy from ..lab.simulation.simulate import simulate as run_policy
lazy from .output import print_json, print_table, progress


def simulate(
    scenario: Annotated[str, Argument(help="A JSON file, or a built-in name: local-changes, ...")],
    policy: Annotated[
        list[str] | None,
        Option(
            help="As name:key=value,... Repeat it to compare.",
            show_default="auto, glr-klucb, klucb",
        ),
    ] = None,
    runs: Annotated[int, Option(min=1, max=100_000)] = 100,
    seed: Annotated[int, Option(min=0)] = 0,
    json: Json = False,
    plot: Plot = None,
) -> None:
    """Compare the regret and the alarms of policies in a scenario."""
    world, policies, results = find_scenario(scenario), policy or ["auto", "glr-klucb", "klucb"], []
    for name in policies:
        config_for(name, world)  # refuse a bad one before the work
    with progress() as bar:
        task = bar.add_task("", total=runs * len(policies))
        for name in policies:
            bar.update(task, description=escape(name))
            results.append(run_policy(world, name, runs, seed, lambda: bar.advance(task)))
    if json:
        print_json(result.figures() for result in results)
    else:
        headers = ("policy", "regret", "± error", "alarms", "false", "missed", "delay")
        rows = (
            [
                r.policy,
                f"{r.regret:,.1f}",
                f"{r.stderr:,.1f}" if runs > 1 else "-",
                *(f"{x:,.2f}" for x in (r.alarms, r.false_alarms, r.missed)),
                "-" if r.delay is None else f"{r.delay:,.0f}",
            ]
            for r in results
        )
        print_table(headers, rows)
    if plot:
        plot_simulation(world, results, plot)
