"""A run as in the service: traffic follows published weights, through the engine's own kernels."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...kernels.jit import Direct, inlined, kernel, threaded
from ...kernels.pinning import Pinned, unpin
from ...kernels.sampling import Generator, uniform
from ...kernels.tables import Record, Table, table
from ...monitoring import step as monitor
from ...monitoring.monitor import Monitor
from ...policies import bandit
from ...policies import step as policy
from ...policies.recommender import PolicyTables, Recommender
from ...service.engine import counting, planning, windowed
from ...service.engine.counting import Parts, Terms, Traffic
from ...service.join import windows
from ...service.join.join import Join
from ...service.join.maturity.maturity import NO_MATURITY, Maturity
from ...service.join.windows import JoinTables
from ...service.results.comparison import NO_COMPARISON
from ...service.results.totals import Totals
from ...service.timeline.timeline import NO_TIMELINE
from . import counts_thompson, requests
from .counts_thompson import Counts
from .requests import NONE, Rules, Step
from .world import Notes, World, begins_segment, change, judge_alarm, reward_pull

_CHUNK = 50_000  # steps for which the join makes room at once
_START = 1_699_920_000.0  # a midnight, as the time of step 0
_ZERO_TO_ONE = (0.0, 1.0)


class Progress(Record):
    nature: Generator
    draws: Generator  # of the arms
    segment: int
    is_ranked: bool


class Run(NamedTuple):
    rules: Rules
    progress: Table[Progress]  # one row
    steps: Table[Step]
    eligible: Any  # by arm, for the present request
    spare: PolicyTables
    baseline: Table[Counts]  # empty, unless it chooses in place of the policy
    discount: float  # of the baseline


def serve(
    world: World,
    rules: Rules,
    learners: tuple[Monitor | None, Recommender],
    discount: float | None,
    seeds: Any,
    notes: Notes,
) -> None:
    """With a `discount`, Thompson sampling on the counts so far takes the policy's place."""
    arms, join, progress = len(rules.delays), Join(), table(Progress, 1)
    progress["nature"]["word"], progress["draws"]["word"] = seeds
    ring = math.ceil(rules.window) + rules.batch + 1
    steps, baseline = table(Step, ring), table(Counts, arms if discount else 0)
    spare = learners[1].copy().tables
    run = Run(rules, progress, steps, np.ones(arms, bool), spare, baseline, discount or 1.0)
    seconds = rules.window * 86400 / world.steps_per_day if rules.window else 0.0
    parts = _parts(bandit.tables_of(*learners), arms, seconds)
    join.grow(arms)
    periods = len(notes.regret)
    for period in range(periods):
        first, end = period * world.horizon // periods, (period + 1) * world.horizon // periods
        for start in range(first, end, _CHUNK):
            stop = min(end, start + _CHUNK)
            join.make_room(2 * (stop - start) + ring if seconds else 0)
            _serve_steps.run(world, run, parts, join.tables, notes, period, start, stop)


def _parts(tables: bandit.Bandit, arms: int, window: float) -> Pinned[Parts]:
    totals, maturity = Totals(), Maturity()
    totals.grow(arms)
    maturity.grow(arms)
    terms = Terms.of(_ZERO_TO_ONE, _ZERO_TO_ONE, _ZERO_TO_ONE, window)
    own = (table(Traffic, 1), totals.table, NO_COMPARISON, NO_COMPARISON, NO_TIMELINE)
    parts = Parts(terms, *own, maturity.tables if window else NO_MATURITY, tables)
    return Pinned.of(parts, counting.pin)


@threaded
def _serve(
    world: World,
    run: Run,
    pinned: Pinned[Parts],
    join: JoinTables,
    notes: Notes,
    period: int,
    start: int,
    stop: int,
) -> None:
    rules, progress, parts = run.rules, run.progress[0], unpin(pinned)
    for t in range(start, stop):
        if begins_segment(world, progress.segment + 1, t):
            progress.segment += 1
            change(world, parts.bandit, notes, progress.segment)
        means, pull = world.means[progress.segment], run.steps[t % len(run.steps)].pull
        best = requests.draw_eligible(rules, progress.nature, means, run.eligible)
        if len(run.baseline):
            pull.arm = counts_thompson.choose(
                run.baseline, progress.draws, run.eligible, run.discount
            )
        else:
            if t == 0:
                _plan(run, pinned)
            pull.arm = _draw(run, parts.bandit.policy)
        reward_pull(world, progress.nature, notes, (t, progress.segment, period), pull, best)
        if pull.reward and (rules.window or len(run.baseline)):
            requests.send_reward(rules, progress.nature, run.steps, t)
        if len(run.baseline):
            _feed_baseline(run, t)
        elif rules.window:
            _feed_window(world, run, pinned, join, notes, t)
        else:
            _feed_promptly(world, run, pinned, notes, t)


_serve_steps = Direct(_serve)


@inlined
def _draw(run: Run, tables: PolicyTables) -> int:
    """By the rule of docs/draw.md."""
    progress, whole, first = run.progress[0], 0.0, NONE
    for arm in range(len(run.eligible)):
        if run.eligible[arm]:
            whole += policy.weight(tables, arm)
            if first == NONE or policy.index(tables, arm) > policy.index(tables, first):
                first = arm
    left = uniform(progress.draws) * (1.0 if progress.is_ranked else whole)
    for arm in range(len(run.eligible)):
        left -= policy.weight(tables, arm) * run.eligible[arm]
        if left < 0:
            return arm
    return first


@inlined
def _feed_baseline(run: Run, t: int) -> None:
    while requests.has_reward(run.steps, t):
        due = requests.next_reward(run.steps, t)
        arm = run.steps[due % len(run.steps)].pull.arm
        counts_thompson.reward(run.baseline, arm, t - due, run.discount)


@inlined
def _feed_promptly(world: World, run: Run, pinned: Pinned[Parts], notes: Notes, t: int) -> None:
    tables, steps, batch = unpin(pinned).bandit.policy, run.steps, run.rules.batch
    policy.serve(tables, steps[t % len(steps)].pull.arm)
    if policy.weights_are_stale(tables):
        _plan(run, pinned)
    for served in range(t + 1 - batch, t + 1 if (t + 1) % batch == 0 else 0):
        pull = steps[served % len(steps)].pull
        actions = counting.count(pinned, pull.arm, pull.reward, 1.0, _START + pull.ts, False, 0, 0)
        _act(world, run, pinned, notes, (actions, pull.arm, t))


@inlined
def _feed_window(
    world: World, run: Run, pinned: Pinned[Parts], join: JoinTables, notes: Notes, t: int
) -> None:
    steps, window, pull = run.steps, unpin(pinned).terms.window, run.steps[t % len(run.steps)].pull
    now = _START + pull.ts
    actions = windowed.count_served(pinned, join, t, now, now, pull.arm, 0.0, 0, False, 0, 0)
    _act(world, run, pinned, notes, (actions, pull.arm, t))
    while requests.has_reward(steps, t):
        due = requests.next_reward(steps, t)
        step = steps[due % len(steps)]
        ts = _START + step.pull.ts + step.delay * 86400 / world.steps_per_day
        actions = windowed.count_reward(pinned, join, due, ts, math.inf, now, 1.0)[1]
        _act(world, run, pinned, notes, (actions, step.pull.arm, t))
    # The watermark waits for the batch's rewards.
    watermark = now - (t + 1) % run.rules.batch * 86400 / world.steps_per_day
    while True:
        actions, arm, _ = windowed.count_due(pinned, join, watermark, now)
        if not actions:
            break
        _act(world, run, pinned, notes, (actions, arm, t))
    windows.expire(join, watermark, watermark, window, 0.0, window)


@inlined
def _act(
    world: World, run: Run, pinned: Pinned[Parts], notes: Notes, news: tuple[int, int, int]
) -> None:
    """As far as a run needs it: no alert is published."""
    actions, arm, t = news
    if actions & counting.ALARM:
        judge_alarm(world, notes, arm, t)
    if actions & ~counting.ALARM:
        _follow_up(run, pinned, actions)


@kernel
def _follow_up(run: Run, pinned: Pinned[Parts], actions: int) -> None:
    parts = unpin(pinned)
    for stream in range(monitor.count_streams(parts.bandit.monitor)):
        if actions & counting.NEW_CUTOFF:
            monitor.reset(parts.bandit.monitor, stream)
    _plan(run, pinned)


@inlined
def _plan(run: Run, pinned: Pinned[Parts]) -> None:
    run.progress[0].is_ranked = planning.allocate(pinned, run.spare, 0.0)[1]
