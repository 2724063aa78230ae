"""The stated limits. docs/operations.md lists them, and a test keeps the two alike."""

EVENT_BYTES = 256 * 1024
BODY_BYTES = 16 * 1024 * 1024
BODY_EVENTS = 200_000
NESTING = 128
NAME_LENGTH = 128  # characters of an experiment or arm
ID_LENGTH = 256  # characters of an id or unit
BANDIT_ARMS = 1_000
MONITOR_ARMS = 100_000
DETECTOR_BYTES = 256 * 1024 * 1024  # in one experiment, for a named detector
RETIRED_ARMS = 1_000
EXPERIMENTS = 100_000  # in one engine: an embedded server, or one partition
WAITING = 20_000_000  # choices and rewards in one experiment's open windows
REMEMBERED_IDS = 10_000_000  # in one experiment, beside those that wait
METRICS = 20  # of one experiment, beside its main reward
UNITS = 5_000_000  # in each of an experiment's logs of them
PAUSED_ARMS = 1_000
NOTE_LENGTH = 2_000  # characters of a `note` or a `by`
HISTORY_BYTES = 128 * 1024  # of one experiment
ENDED_INCIDENTS = 1_000  # of one experiment, beside all that are open
LISTED_INCIDENTS = 1_000  # of one experiment's open ones, in pages and metrics
EMBEDDED_OUTCOMES = 20_000_000  # of all experiments
QUEUED_BYTES = 64 * 1024 * 1024  # of HTTP requests in progress

HOUR = 3600.0
DAY = 24 * HOUR
REWARD_WINDOW = ALLOWED_LATENESS = 30 * DAY
ID_MEMORY = HOUR  # after the window, at least
RETIRED_MEMORY = 30 * DAY
