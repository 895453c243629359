"""Label selectors."""

from collections.abc import Mapping

from kpost.kube.objects.meta import LabelSelector, Requirement


def has_labels(wanted: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    return wanted.items() <= labels.items()


def meets(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    value = labels.get(requirement.key)
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    return False


def selects(selector: LabelSelector, labels: Mapping[str, str]) -> bool:
    """An empty selector selects everything."""
    return has_labels(selector.match_labels, labels) and all(meets(r, labels) for r in selector.match_expressions)
