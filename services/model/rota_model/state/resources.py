"""Arithmetic on resources: sparse maps from a type's name to an amount."""

from collections.abc import Iterable
from sys import intern

Resource = dict[str, int]
Amounts = tuple[tuple[str, int], ...]
"""A resource as sorted pairs with no zeros: hashable, and the quickest form to loop over."""


def amounts_of(resource: Resource) -> Amounts:
    """Its names are interned, so that finding one in a total compares no text."""
    return tuple(sorted((intern(name), amount) for name, amount in resource.items() if amount))


def add(total: Resource, amounts: Iterable[tuple[str, int]], sign: int = 1) -> None:
    """Add in place, or subtract with `sign=-1`. A total never keeps a zero, so equal totals are equal maps."""
    for name, amount in amounts:
        if value := total.get(name, 0) + sign * amount:
            total[name] = value
        else:
            total.pop(name, None)


def add_to_each(totals: tuple[Resource, ...], amounts: Amounts) -> None:
    """As `add`. One call serves a whole path of queues, which saves a third of the cost of folding an event."""
    for name, amount in amounts:
        for total in totals:
            try:
                total[name] = value = total[name] + amount
            except KeyError:
                total[name] = amount
            else:
                if not value:
                    del total[name]


def total_of(resources: Iterable[Resource]) -> Resource:
    total: Resource = {}
    for resource in resources:
        add(total, resource.items())
    return total


def fits(amounts: Amounts, room: Resource) -> bool:
    """Whether there is room on a node, where a missing type is zero."""
    for name, amount in amounts:  # noqa: SIM110 - a third of the cost of all(), on the hottest path
        if name not in room or room[name] < amount:
            return False
    return True


def shortfall(amounts: Amounts, room: Resource) -> Resource:
    """What a node lacks."""
    return {name: amount - room.get(name, 0) for name, amount in amounts if room.get(name, 0) < amount}


def within(amounts: Amounts, used: Resource, limit: Resource) -> bool:
    """Whether a maximum allows this much more, where a missing type is unlimited."""
    for name, amount in amounts:  # noqa: SIM110 - as in fits
        if name in limit and used.get(name, 0) + amount > limit[name]:
            return False
    return True
