"""What a node's kernel was told to do with Service traffic, whichever tool listed it."""

from msgspec import Struct

from kpost.source import Line, Origin


class NodeRules(Struct):
    """One dump of one node's rules."""

    origin: Origin


class ConntrackEntry(Struct):
    line: Line


class ResolvConf(Struct):
    origin: Origin
