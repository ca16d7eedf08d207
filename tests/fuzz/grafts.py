"""Changes one value of a JSON or YAML document. Changed bytes seldom parse, and so reach few of the checks beyond."""

import copy
import json

import yaml

AWKWARD = [None, True, "", 0, -1, 2**31, 2**63 - 1, 2**63, 1.5, "1e999", "9" * 30, "9223372036854775807Ki", "nan", "*"]
AWKWARD += ["(", "a.b", "root", "ROOT.", "\0", "\ud800", "İ", "²", "x" * 513, "-1s", "999999h", [], {}, [[]], {"": ""}]


def parsed(data):
    """None unless it is a small tree."""
    try:
        tree = json.loads(json.dumps(yaml.load(data, yaml.CSafeLoader))) if b"&" not in data else None
    except (yaml.YAMLError, ValueError, TypeError, RecursionError):
        return None
    return tree if tree and isinstance(tree, dict) else None


def places(tree):
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


class Grafts:
    def __init__(self, seeds):
        trees = filter(None, map(parsed, seeds))
        self._scions = [(key, holder[key]) for tree in trees for holder, key in places(tree)]

    def mutate(self, data, chance):
        """None if `data` is no document."""
        if not (tree := parsed(data)):
            return None
        holder, key = chance.choice(list(places(tree)))
        namesakes = [value for name, value in self._scions if name == key]
        name, scion = copy.deepcopy(chance.choice(self._scions))
        match chance.randrange(4):
            case 0:
                holder[key] = chance.choice(AWKWARD)
            case 1:
                holder[key] = chance.choice(namesakes or [scion])
            case 2:
                del holder[key]
            case _ if isinstance(holder, list):
                holder.append(holder[key])
            case _:
                holder[str(name)] = scion
        return json.dumps(tree).encode()
