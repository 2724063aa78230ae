from driftarm.lab.problems import PAPERS
from driftarm.lab.simulate import simulate

# On the first three problems. † marks SMPyBandits 0.9.7 run again.
PUBLISHED = {
    "auto": (),
    "oracle": ("37", "45", "68"),
    "glr-klucb": (),
    "glr-klucb:restart=local": ("44†", "77†"),
    "glr-klucb:f=3log": ("95†", "135†", "128"),
    "glr-klucb:restart=local,f=3log": ("72†", "111†", "99"),
    "cusum-ucb:index=klucb": ("149†", "148†", "267"),
    "m-ucb:index=klucb": ("287†", "564†", "337"),
    "sw-klucb": ("180†", "183†", "202"),
    "sw-ucb:xi=1": ("308†", "314†"),
    "d-klucb": ("214†", "217†", "911"),
    "d-ucb:xi=0.125": ("255†", "251†"),
    "d-thompson": (),
    "d-thompson:gamma=0.95": ("209", "249", "250"),
    "exp3s": ("352", "310", "551"),
    "klucb": ("262†", "163†", "615"),
    "thompson": ("493", "388", "756"),
}


def papers():
    yield ["Policy", *PAPERS]
    for policy, published in PUBLISHED.items():
        regrets = [f"{simulate(problem, policy, 1000).regret:,.0f}" for problem in PAPERS.values()]
        for column, figure in enumerate(published):
            regrets[column] += f" ({figure})"
        yield [f"`{policy}`", *regrets]
