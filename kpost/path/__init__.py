"""The one model of a request's path: DNS, Service, endpoints, node rules, policy and pod.

Each module knows one layer. The rules, `kpost trace` and `kpost reach` all ask them, so they cannot disagree.
"""

from kpost.path.walk import hops_of

__all__ = ["hops_of"]
