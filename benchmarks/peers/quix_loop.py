"""Events per CPU second of Quix Streams with River's ADWIN and UCB, in memory."""

import sys
import tempfile
import time
from collections import defaultdict
from itertools import count as counting

from quixstreams import Application
from river import bandit, drift

address, topic, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
policies, detectors, times = defaultdict(lambda: bandit.UCB(delta=1)), defaultdict(drift.ADWIN), []
numbers = counting()


def learn(event):
    if (number := next(numbers)) in (0, count):
        times.append(time.process_time())
        if number:
            app.stop()
    policies[event["experiment"]].update(event["arm"], event["reward"])
    detector = detectors[event["experiment"], event["arm"]]
    detector.update(event["reward"])
    return detector.drift_detected


with tempfile.TemporaryDirectory() as state:
    app = Application(
        address,
        consumer_group=f"{topic}.quix",
        auto_offset_reset="earliest",
        state_dir=state,
        loglevel="ERROR",
    )
    app.dataframe(app.topic(topic)).filter(learn).to_topic(app.topic(f"{topic}.alerts"))
    app.run()
print(count / (times[1] - times[0]))
