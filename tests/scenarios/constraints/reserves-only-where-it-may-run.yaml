about: An ask reserves only a node that it may use.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: a
            - name: b
steps:
  - node: {id: a, resources: {vcore: 2}, labels: {zone: a}}
  - node: {id: b, resources: {vcore: 2}, labels: {zone: b}}
  - app: {id: filler, queue: root.b}
  - ask: {app: filler, key: on-a, resources: {vcore: 2}, node: a}
  - ask: {app: filler, key: on-b, resources: {vcore: 2}, node: b}
  - node: {id: spare, resources: {vcore: 8}}
  - app: {id: urgent, queue: root.a}
  - ask:
      app: urgent
      key: only-b
      resources: {vcore: 2}
      constraints:
        nodeSelector: {zone: b}
  - wait: 10s
  - expect:
      nodes: {a: {reservations: []}, b: {reservations: [only-b]}, spare: {reservations: []}}
