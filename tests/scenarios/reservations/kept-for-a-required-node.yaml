about: A required-node ask keeps its reservation, however stale.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: prod, resources: {guaranteed: {vcore: 4}}}
            - name: batch
            - name: wide
steps:
  - node: {id: large, resources: {vcore: 8}}
  - node: {id: small, count: 2, resources: {vcore: 3}}
  - app: {id: batch, queue: root.batch}
  - ask: {app: batch, key: run, count: 4, resources: {vcore: 2}, node: large, priority: 5}
  - app: {id: wide, queue: root.wide}
  - ask: {app: wide, key: wide, resources: {vcore: 6}, requiredNode: large}
  - wait: 10s
  - app: {id: urgent, queue: root.prod}
  - ask: {app: urgent, key: urgent, resources: {vcore: 4}, priority: 10}
  - wait: 59m
  - expect: &kept
      apps: {urgent: {allocated: 0, pending: 1}}
      nodes: {large: {reservations: [wide]}}
      released: {batch: {}}
  - wait: 2m
  - expect: *kept
