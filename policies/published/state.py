"""What a published policy is composed of, and what it keeps."""

from ...kernels.tables import Record

KEEP_ALL, WINDOW, DISCOUNT, LOCAL_RESTART, GLOBAL_RESTART = range(5)  # memories
EQUAL, MEAN, UCB, KLUCB, THOMPSON, EXP3 = range(6)  # indexes
AT_RANDOM, IN_TURN = range(2)  # exploration rules


class Tuning(Record):
    memory: int
    discount: float

    index: int
    scale: float  # of the confidence bonus
    log_log: float  # the bonus adds this many times ln ln t
    sharing: float  # EXP3.S's α

    exploration: int
    explore: float  # the share of pulls that explore


class PublishedShared(Record):
    rotation: int  # the arm that exploring in turn starts with
    oldest: int  # the sliding window is a ring, which starts at this entry
    entries: int


class WindowEntry(Record):
    """One update in a sliding window."""

    arm: int
    n: float
    total: float
