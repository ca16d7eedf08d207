"""Seeded nodes and pods that use every hard scheduling rule, from few enough words that they often collide."""

import random

from tests.kubernetes.manifests import node

NAMESPACES = {"red": {"tier": "gold"}, "green": {"tier": "gold", "region": "eu"}, "blue": {}}
NODE_LABELS = {"zone": ["a", "b", "c"], "disk": ["ssd", "hdd"], "cores": ["2", "8", "32", "many"]}
POD_LABELS = {"app": ["web", "db", "cache"], "track": ["stable", "canary"]}
TOPOLOGY = ["zone", "zone", "disk", "kubernetes.io/hostname"]
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NODES = [f"n{number}" for number in range(10)]


class Cases(random.Random):
    def some(self, make, most=2):
        return [make() for _ in range(self.randint(1, most))]

    def perhaps(self, chance, **fields):
        """Each field, with that chance."""
        return {name: make() for name, make in fields.items() if self.random() < chance}

    def labels(self, words, chance):
        return {key: self.choice(values) for key, values in words.items() if self.random() < chance}

    def node(self, name):
        spec = self.perhaps(0.25, taints=lambda: [self.taint()]) | self.perhaps(0.1, unschedulable=lambda: True)
        if spec.get("unschedulable"):  # as the node controller would
            spec.setdefault("taints", []).append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
        made = node(name, self.choice([4, 6, 8]), self.labels(NODE_LABELS, 0.85), **spec)
        made["status"]["allocatable"].update(self.perhaps(0.5, **{"example.com/gpu": lambda: "2"}))
        return made

    def taint(self):
        return {"key": self.choice(["gpu", "spot"]), "value": self.choice(["", "yes"]), "effect": self.choice(EFFECTS)}

    def toleration(self):
        taint = self.taint()
        cordon = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}
        by_key = {"key": taint["key"], "operator": "Exists"}
        return self.choice([taint, taint | {"effect": ""}, by_key, {"operator": "Exists"}, cordon])

    def requirement(self, words, operators=("In", "In", "NotIn", "Exists", "DoesNotExist")):
        key, operator = self.choice(list(words)), self.choice(operators)
        values = {"values": self.sample(words[key], self.randint(1, 2))} if "In" in operator else {}
        return {"key": key, "operator": operator, **values}

    def node_term(self):
        number = {"key": "cores", "operator": self.choice(["Gt", "Lt"]), "values": [self.choice(["2", "8", "10"])]}
        name = {"key": "metadata.name", "operator": self.choice(["In", "NotIn"]), "values": [self.choice(NODES)]}
        tests = self.some(lambda: self.choice([number, self.requirement(NODE_LABELS), self.requirement(NODE_LABELS)]))
        return self.perhaps(0.85, matchExpressions=lambda: tests) | self.perhaps(0.2, matchFields=lambda: [name])

    def selector(self):
        by_labels = {"labelSelector": {"matchLabels": {"app": self.choice(POD_LABELS["app"])}}}
        by_tests = {"labelSelector": {"matchExpressions": [self.requirement(POD_LABELS)]}}
        by_own = by_labels | {"matchLabelKeys": ["track"]}
        return self.choices([by_labels, by_tests, by_own, {"labelSelector": {}}, {}], [8, 5, 3, 1, 1])[0]

    def pod_term(self):
        scope = self.perhaps(
            0.25,
            namespaces=lambda: self.sample(list(NAMESPACES), 2),
            namespaceSelector=lambda: self.choice([{}, {"matchLabels": {"tier": "gold"}}]),
        )
        return {"topologyKey": self.choice(TOPOLOGY), **self.selector(), **scope}

    def spread(self, key):
        hard = self.random() < 0.9
        policies = dict.fromkeys(["nodeAffinityPolicy", "nodeTaintsPolicy"], lambda: self.choice(["Honor", "Ignore"]))
        return {
            "topologyKey": key,
            "maxSkew": self.choice([1, 1, 2]),
            "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
            **self.selector(),
            **self.perhaps(0.4, **policies),
            **self.perhaps(0.25 * hard, minDomains=lambda: self.randint(2, 4)),
        }

    def container(self, name, cpus):
        port = {"containerPort": 80, "hostPort": self.choice([80, 443]), "protocol": self.choice(["TCP", "TCP", "UDP"])}
        port |= self.perhaps(0.5, hostIP=lambda: self.choice(["0.0.0.0", "10.0.0.1", "10.0.0.2"]))
        gpus = self.perhaps(0.06, **{"example.com/gpu": lambda: "1"})
        resources = {"requests": {"cpu": self.choice(cpus)}, "limits": gpus}
        return {"name": name, "image": "i", "resources": resources, **self.perhaps(0.2, ports=lambda: [port])}

    def pod(self, name, spec, cpus):
        spec["containers"] = [self.container("main", cpus)]
        if self.random() < 0.25:
            spec["initContainers"] = [
                self.container(f"init-{number}", cpus) | self.perhaps(0.5, restartPolicy=lambda: "Always")
                for number in range(2)
            ]
        metadata = {
            "name": name,
            "namespace": self.choice(["red", *NAMESPACES]),
            "labels": self.labels(POD_LABELS, 0.85),
        }
        return {"metadata": metadata, "spec": spec}

    def resident(self, name):
        repels = self.perhaps(0.08, affinity=lambda: {"podAntiAffinity": {REQUIRED: [self.pod_term()]}})
        return self.pod(name, {"nodeName": self.choice(NODES), **repels}, ["100m", "0.5", "1"])

    def applicant(self, name):
        affinity = self.perhaps(
            0.25,
            nodeAffinity=lambda: {REQUIRED: {"nodeSelectorTerms": self.some(self.node_term)}},
            podAffinity=lambda: {REQUIRED: self.some(self.pod_term)},
            podAntiAffinity=lambda: {REQUIRED: self.some(self.pod_term)},
        )
        spec = self.perhaps(
            0.35,
            nodeSelector=lambda: self.labels(NODE_LABELS, 0.3),
            tolerations=lambda: self.some(self.toleration),
            topologySpreadConstraints=lambda: [self.spread(key) for key in dict.fromkeys(self.sample(TOPOLOGY, 2))],
        )
        return self.pod(name, spec | {"affinity": affinity}, ["100m", "1", "1500m", "3"])
