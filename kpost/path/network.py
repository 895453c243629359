"""The layers' indexes, built once for a bundle and only when asked for."""

from weakref import WeakKeyDictionary

from kpost.facts import Facts
from kpost.path.arrivals import Arrivals
from kpost.path.forwarding import Forwarding
from kpost.path.names import Names
from kpost.path.policies import Policies


class Network:
    def __init__(self, facts: Facts) -> None:
        self.names = Names(facts.cluster, facts.services)
        self.policies = Policies(facts.cluster)
        self.forwarding = Forwarding(facts.cluster, facts.services)
        self.arrivals = Arrivals(facts.cluster)


_networks: WeakKeyDictionary[Facts, Network] = WeakKeyDictionary()


def network(facts: Facts) -> Network:
    if facts not in _networks:
        _networks[facts] = Network(facts)
    return _networks[facts]
