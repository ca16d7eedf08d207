about: The holder's own reservation.timeout wins over its parent's.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          properties: {reservation.timeout: 10m}
          queues:
            - {name: prod, resources: {guaranteed: {vcore: 4}}}
            - name: batch
            - {name: wide, properties: {reservation.timeout: 2h}}
steps:
  - node: {id: large, resources: {vcore: 8}}
  - node: {id: small, count: 2, resources: {vcore: 3}}
  - app: {id: batch, queue: root.batch}
  - ask: {app: batch, key: run, count: 4, resources: {vcore: 2}, node: large}
  - app: {id: wide, queue: root.wide}
  - ask: {app: wide, key: wide, resources: {vcore: 6}}
  - wait: 10s
  - app: {id: urgent, queue: root.prod}
  - ask: {app: urgent, key: urgent, resources: {vcore: 4}, priority: 10}
  - wait: 119m
  - expect: &kept
      apps: {urgent: {allocated: 0, pending: 1}}
      nodes: {large: {reservations: [wide]}}
      released: {batch: {}}
  - wait: 2m
  - expect:
      apps: {urgent: {nodes: {large: 1}}, batch: {allocatedKeys: [run-1, run-2]}, wide: {pending: 1}}
      released: {batch: {PREEMPTED_BY_SCHEDULER: 2}}
