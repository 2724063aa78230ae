"""A true history, delivered as pipelines really do, gives the history's totals."""

import heapq
import random
from collections import deque
from itertools import count
from typing import NamedTuple

from hypothesis import given, settings
from hypothesis import strategies as st

from driftarm.service.engine.records import Tick
from driftarm.service.state.journal import Journal
from tests.engine.rig import T0, batch, click, shown
from tests.engine.test_determinism import commit

PARTITIONS = 4


class Terms(NamedTuple):
    window: float
    lateness: float
    skew: float  # the most that one sender's clock differs from another's


def history(coin, terms):
    """Returns the events, each with its true time, and the true totals."""
    events, totals, now = [], {"a": (0, 0), "b": (0, 0)}, 0.0
    for id in range(coin.randint(1, 300)):
        now += coin.expovariate(1) * coin.choice([0.01, 1, terms.window, terms.lateness / 10])
        arm, best = coin.choice("ab"), 0
        events.append((now, shown(id, now, arm)))
        for _ in range(coin.choice([0, 0, 1, 1, 3])):
            reward, inside = coin.choice([0.25, 0.5, 1]), coin.random() < 0.8
            delay = coin.uniform(0, 0.99 * terms.window - terms.skew)
            delay += 0 if inside else 1.01 * terms.window + 2 * terms.skew
            events.append((now + delay, click(id, now + delay, reward)))
            best = max(best, reward * inside)
        totals[arm] = (totals[arm][0] + 1, totals[arm][1] + best)
    return events, totals


def sender(coin, terms, common_skew):
    """Gives the times at which an event arrives, and the event as it is sent."""
    most, skew = 0.99 * terms.lateness - terms.skew, common_skew + coin.uniform(0, terms.skew)
    period, steady = coin.uniform(0.01, most), coin.uniform(0, most)
    delay = coin.choice(
        [
            lambda time: 0.01,
            lambda time: steady,
            lambda time: coin.uniform(0, most),
            lambda time: period - time % period,  # in bursts
            lambda time: min(most, 2 * (period - time % period)),  # a backfill, newest first
        ]
    )
    partitions = coin.sample(range(PARTITIONS), coin.randint(1, PARTITIONS))

    def send(time, event):
        resends = [coin.uniform(0, most) for _ in range(coin.choice([0, 0, 0, 1, 2]))]
        for wait in (delay(time), *resends):
            yield time + wait, coin.choice(partitions), event | {"ts": event["ts"] + skew}

    return send


def consume(coin, arrivals, terms):
    """Yields batches and ticks, as a worker would whose partitions are held back now and then."""
    order, queues = count(), [deque() for _ in range(PARTITIONS)]
    held_until, moments = [0.0] * PARTITIONS, [(t, next(order), rest) for t, *rest in arrivals]
    heapq.heapify(moments)
    while moments:
        now, _, arrived = heapq.heappop(moments)
        if coin.random() < 0.9:
            yield Tick(T0 + min([now, *(queue[0][0] for queue in queues if queue)]))
        if arrived:
            queues[arrived[0]].append((now, arrived[1]))
        if arrived and coin.random() < 0.02:  # for longer, even, than the allowed lateness
            held_until[arrived[0]] = now + coin.choice([terms.window, 3 * terms.lateness])
            heapq.heappush(moments, (held_until[arrived[0]], next(order), None))
        for partition, queue in enumerate(queues):
            if queue and held_until[partition] <= now:
                times, events = zip(*queue, strict=True)
                yield batch(events, arrivals=[T0 + time for time in times], partition=partition)
                queue.clear()
    yield Tick(T0 + now + 10)
    yield Tick(T0 + now + terms.window + terms.lateness + 30)


@settings(max_examples=400)
@given(
    seed=st.integers(0, 10**9),
    window=st.sampled_from([2, 30, 600, 86400]),
    lateness=st.sampled_from([60, 3600, 7 * 86400]),
    age=st.sampled_from([0, 0, 20, 5 * 3600, 1e8]),
)
def test_totals_equal_the_true_historys(seed, window, lateness, age):
    """`age` dates all events back, as a slow clock or a replay of the past does."""
    coin, terms = random.Random(seed), Terms(window, lateness, min(window, lateness) / 4)
    events, totals = history(coin, terms)
    senders = [sender(coin, terms, -age) for _ in range(coin.randint(1, 5))]
    arrivals = [sent for time, event in events for sent in coin.choice(senders)(time, event)]
    journal, stored = Journal({}, "memory"), {}
    definition = {"arms": ["a", "b"], "reward_window": window, "allowed_lateness": lateness}
    journal.process(batch([{"type": "configure", **definition}]))
    for step in consume(coin, arrivals, terms):
        journal.process(step)
        if coin.random() < 0.003:
            commit(journal, stored, snapshot=coin.random() < 0.5)
            journal = Journal(stored, "memory")
    status = journal.engine.status("e")
    assert {arm.name: (arm.trials, arm.reward) for arm in status.arms} == totals
