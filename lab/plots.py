"""Pictures of a simulation, and of the changes in a table."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from ..service.errors import UserError
from .segmentation.fitting import Fit
from .simulation.scenario import Scenario
from .simulation.simulate import Result
from .tables.detect import Stream, seconds_per_unit
from .tables.samples import Samples

_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.xmargin": 0,
    "legend.frameon": False,
    "text.parse_math": False,  # names are text, also with a $ in them
}
_MOST_STREAMS = 8
_YEAR_1000, _YEAR_9000 = -3e10, 2.2e11  # matplotlib has no dates far beyond these
_BESIDE: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
_POLICY_COLOURS = ("#111111", "#d6336c", "#7048e8", "#0c8599", "#e8890c", "#868e96", "#5c940d")


def check_picture_path(path: Path) -> None:
    """Before the work, so that none is lost."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise UserError(f"--plot takes a .png, .svg, .pdf or .jpg file, not {path}")
    if not path.parent.is_dir():
        raise UserError(f"cannot write {path}: there is no folder {path.parent}")


def save(figure: Figure, path: Path) -> None:
    try:
        figure.savefig(path, dpi=130)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


@rc_context(_STYLE)
def plot_simulation(scenario: Scenario, results: Sequence[Result], path: Path) -> None:
    heights = [1.6, 2.6] + [0.95] * len(results)
    figure = Figure(figsize=(9.5, sum(heights) + 0.5), layout="constrained")
    means, regret, *shares = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    palette = colormaps["tab10" if scenario.arms <= 10 else "tab20"]
    colours = [palette(arm % palette.N) for arm in range(scenario.arms)]

    edges = [*scenario.starts, scenario.horizon]
    for arm, values in enumerate(np.array(scenario.means).T):
        means.stairs(values, edges, baseline=None, color=colours[arm], lw=2, label=f"arm {arm}")
    cycle = f", before a daily cycle of ±{scenario.cycle:.0%}" if scenario.cycle else ""
    means.set(title=f"{scenario.name}: the arms' means{cycle}", ylim=(0, None))
    if scenario.arms <= 6:
        means.legend(**_BESIDE)

    steps = np.linspace(0, scenario.horizon, len(results[0].shares) + 1)
    for number, (result, axes) in enumerate(zip(results, shares, strict=True)):
        colour = _POLICY_COLOURS[number % len(_POLICY_COLOURS)]
        curves = np.pad(result.curves, ((0, 0), (1, 0)))
        label = f"{result.policy}: {result.regret:,.0f}"
        regret.plot(steps, curves.mean(axis=0), color=colour, lw=2, label=label)
        regret.fill_between(
            steps, *np.percentile(curves, [10, 90], 0), color=colour, alpha=0.12, lw=0
        )
        stacked = np.pad(result.shares, ((0, 1), (0, 0)), "edge").T
        axes.stackplot(steps, stacked, colors=colours, step="post", alpha=0.85, lw=0)
        axes.set(title=f"Share of pulls: {result.policy}", ylim=(0, 1), yticks=[0, 1])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    title = f"Cumulative regret: the mean of {results[0].runs:,} runs, and their middle 80%"
    regret.set(title=title, ylim=(0, None))
    regret.legend(**_BESIDE)
    shares[-1].set_xlabel("step")
    shares[-1].xaxis.set_major_formatter(EngFormatter(sep=""))
    save(figure, path)


@rc_context(_STYLE)
def plot_changes(samples: Samples, streams: Sequence[Stream], path: Path) -> None:
    """The streams with the most changes, each as up to 400 means of neighbouring values."""
    unit = seconds_per_unit(samples)
    shown = sorted(streams, key=lambda stream: -len(stream.found))[:_MOST_STREAMS]
    figure = Figure(figsize=(9.5, 0.8 + 2.2 * len(shown)), layout="constrained")
    for stream, [axes] in zip(shown, figure.subplots(len(shown), squeeze=False), strict=True):
        values, count = samples.values[stream.members], len(stream.members)
        trials = np.ones(count) if samples.trials is None else samples.trials[stream.members]
        x: Any = np.arange(count) if samples.times is None else samples.times[stream.members]
        if unit and count and _YEAR_1000 < unit * x[0] <= unit * x[-1] < _YEAR_9000:
            x = (x * unit).astype("datetime64[s]")
            axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
        bins = np.arange(0, count, max(1, count // 400))
        means = np.add.reduceat(values, bins) / np.add.reduceat(trials, bins) if count else []
        axes.plot(x[bins], means, color="#868e96", lw=0.8, label="values")
        if count and stream.fit:
            _draw_fit(axes, x, bins, stream.fit)
        elif count:
            edges = sorted({0, count, *(each.change for each in stream.found)})
            levels = [values[a:b].sum() / trials[a:b].sum() for a, b in pairwise(edges)]
            steps = x[[*edges[:-1], count - 1]]
            axes.step(steps, levels + levels[-1:], where="post", lw=2, label="mean between changes")
        marks = x[[each.change if stream.fit else each.at for each in stream.found]]
        label = "change" if stream.fit else "alarm"
        axes.vlines(marks, 0, 1, "#d6336c", ":", label, transform=axes.get_xaxis_transform())
        axes.set_title(stream.name)
    figure.axes[0].legend(**_BESIDE)
    save(figure, path)


def _draw_fit(axes: Any, x: Any, bins: Any, fit: Fit) -> None:
    """The cycles are averaged over the same bins as the values."""
    if (fit.level != fit.with_cycles).any():
        each_row = np.repeat(fit.with_cycles, np.diff(fit.rows, append=len(x)))
        means = np.add.reduceat(each_row, bins) / np.diff(bins, append=len(x))
        axes.plot(x[bins], means, color="#74c0fc", lw=0.8, zorder=1, label="with the cycles")
    at, level = x[np.append(fit.rows, len(x) - 1)], np.append(fit.level, fit.level[-1])
    axes.plot(at, level, color="#1c7ed6", lw=2, label="fitted level")
