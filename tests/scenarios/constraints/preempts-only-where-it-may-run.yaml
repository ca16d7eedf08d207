about: Nobody is evicted from a node that the asker could not then use.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: a, resources: {guaranteed: {vcore: 4}}}
            - name: b
steps:
  - node: {id: a, resources: {vcore: 2}, labels: {zone: a}}
  - node: {id: b, resources: {vcore: 2}, labels: {zone: b}}
  - app: {id: filler, queue: root.b}
  - ask: {app: filler, key: on-a, resources: {vcore: 2}, node: a}
  - ask: {app: filler, key: on-b, resources: {vcore: 2}, node: b}
  - app: {id: urgent, queue: root.a}
  - ask:
      app: urgent
      key: nowhere
      resources: {vcore: 2}
      constraints:
        nodeSelector: {zone: c}
  - ask:
      app: urgent
      key: only-b
      resources: {vcore: 2}
      constraints:
        nodeSelector: {zone: b}
  - wait: 5m
  - expect:
      apps: {filler: {allocatedKeys: [on-a]}, urgent: {nodes: {b: 1}, pendingKeys: [nowhere]}}
