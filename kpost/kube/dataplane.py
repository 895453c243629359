"""What a node's kernel was told to do with Service traffic, whichever tool listed it."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from kpost.source import Line, Origin

Frontend = tuple[str, str, int]  # A Service's address (empty for a node port), protocol and port.


class Backend(Struct, gc=False):
    address: str
    port: int
    share: float  # Of new connections.
    line: Line


class Forward(Struct, gc=False):
    """What becomes of a new connection to one frontend."""

    action: Literal["forward", "reject", "drop"]
    service: str | None  # NAMESPACE/NAME, where the rule says.
    backends: list[Backend] | None  # None: the dump leaves out the chains that hold them.
    line: Line


class Barrier(Struct):
    """A rule that is not kube-proxy's, and has dropped forwarded packets. An empty range matches any address."""

    source: str
    destination: str
    packets: int
    line: Line


class NodeRules(Struct, kw_only=True):
    """One dump of one node's rules."""

    origin: Origin
    mode: Literal["iptables", "nftables", "ipvs"]
    forwards: dict[Frontend, Forward] = {}
    barriers: list[Barrier] = []
    guarded: set[str] = set()  # Addresses at which a port with no forward is refused, and not lost.
    whole: bool = False  # It lists every forward, so a Service that it lacks has none.
    taken: datetime | None = None


class ConntrackEntry(Struct):
    """A UDP flow that has had no reply. `answerer` is where the kernel sends it, after any translation."""

    source: str
    destination: str
    port: int
    answerer: str
    line: Line


class ResolvConf(Struct, kw_only=True):
    origin: Origin
    nameservers: tuple[str, ...] = ()
    searches: tuple[str, ...] = ()
    ndots: int = 1
    lines: list[Line] = []
