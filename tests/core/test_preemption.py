"""Preemption while victims have yet to go: what is promised counts as if it ran."""

from collections import Counter

import pytest

from rota_schemas import events as e


def owed(name, cores, **settings):
    return {"name": name, "resources": {"guaranteed": {"vcore": cores}}, **settings}


def filled(cluster_of, *queues, hog="work"):
    """Four nodes of 2 cores, all held by `hog`."""
    cluster = cluster_of(*queues)
    for number in range(4):
        cluster.node(f"n{number}", 2)
    cluster.app("hog", hog)
    cluster.ask("hog", *(f"hog-{number}" for number in range(8)))
    return cluster


def heirs(cluster):
    return [event.forKey for event in cluster.events(e.ReleaseRequested)]


@pytest.mark.parametrize("bound", [{"maxresources": {"vcore": 1}}, {"maxapplications": 1}])
def test_no_more_is_evicted_than_a_user_limit_lets_run(cluster_of, bound):
    cluster = filled(cluster_of, {"name": "work"}, owed("a", 4, limits=[{"limit": "each", "users": ["*"], **bound}]))
    for name in "xyz":
        cluster.app(name, "a")
        cluster.ask(name, name, preempts=True)
    cluster.wait(45)
    assert heirs(cluster) == ["x"]


def test_two_queues_share_what_there_is_to_take(cluster_of):
    cluster = filled(cluster_of, owed("work", 4), owed("a", 4), owed("c", 4))
    for name in "ac":
        cluster.app(name, name)
        cluster.ask(name, *(f"{name}{number}" for number in range(4)), preempts=True)
    cluster.wait(45)
    assert Counter(key[0] for key in heirs(cluster)) == {"a": 2, "c": 2}


def test_priority_decides_between_asks_that_came_a_moment_apart(cluster_of):
    cluster = filled(cluster_of, {"name": "work"}, owed("a", 1))
    cluster.app("job", "a")
    for key, priority in (("low", 0), ("high", 5)):
        cluster.wait(0.001)
        cluster.ask("job", key, priority=priority, preempts=True)
    cluster.wait(45)
    assert heirs(cluster) == ["high"]


def test_a_surplus_of_one_type_does_not_cost_a_queue_its_guarantee_in_another(cluster_of):
    cluster = cluster_of({"name": "work", "resources": {"guaranteed": {"vcore": 4, "memory": 1}}}, owed("a", 4))
    size = {"resourcePerAlloc": {"vcore": 1000, "memory": 1}}
    cluster.node("n1", memory=16)
    cluster.app("hog")
    cluster.ask("hog", *"wxyz", nodeID="n1", **size)
    cluster.app("job", "a")
    cluster.ask("job", "wants", preempts=True, **size)
    cluster.wait(45)
    assert "no other queue under root is over its guarantee" in cluster.why("wants").causes[-1].text
    assert heirs(cluster) == []
