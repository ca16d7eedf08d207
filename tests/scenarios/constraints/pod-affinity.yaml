about: An ask waits for a matching pod in its namespace and joins its zone; the first of a self-matching set may start.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: work
steps:
  - node: {id: a, resources: {vcore: 16}, labels: {zone: a}}
  - node: {id: b, resources: {vcore: 16}, labels: {zone: b}}
  - app: {id: job, queue: root.work}
  - ask:
      app: job
      key: client
      resources: {vcore: 1}
      constraints:
        podAffinity: [{topologyKey: zone, labelSelector: {matchLabels: {app: db}}}]
  - ask:
      app: job
      key: outsider
      resources: {vcore: 1}
      namespace: other
      constraints:
        podAffinity: [{topologyKey: zone, labelSelector: {matchLabels: {app: db}}}]
  - ask:
      app: job
      key: visitor
      resources: {vcore: 1}
      namespace: other
      constraints:
        podAffinity: [{topologyKey: zone, labelSelector: {matchLabels: {app: db}}, namespaces: [default]}]
  - wait: 1s
  - expect:
      asks:
        client: {node: "", why: [NODES]}
        outsider: {node: "", why: [NODES]}
        visitor: {node: "", why: [NODES]}
  - foreign: {key: db, node: b, resources: {vcore: 4}, labels: {app: db}}
  - wait: 1s
  - expect:
      asks:
        client: {node: b}
        outsider: {node: "", why: [NODES]}
        visitor: {node: b}
  - ask:
      app: job
      key: flock
      resources: {vcore: 1}
      count: 8
      labels: {app: flock}
      constraints:
        podAffinity: [{topologyKey: zone, labelSelector: {matchLabels: {app: flock}}}]
  - wait: 1s
  - expect:
      asks:
        flock-1: {node: a}
        flock-8: {node: a}
