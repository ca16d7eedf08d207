about: An ask that has triggered preemption keeps its reservation while its victims are slow to go.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: prod, resources: {guaranteed: {vcore: 4}}}
            - name: batch
            - {name: wide, resources: {guaranteed: {vcore: 6}}}
steps:
  - node: {id: large, resources: {vcore: 12}}
  - node: {id: small, count: 2, resources: {vcore: 3}}
  - app: {id: batch, queue: root.batch}
  - ask: {app: batch, key: run, count: 6, resources: {vcore: 2}, node: large}
  - app: {id: wide, queue: root.wide}
  - ask: {app: wide, key: wide, resources: {vcore: 6}}
  - shim: {holdConfirmations: true}
  - wait: 30s
  - wait: 10s
  - app: {id: urgent, queue: root.prod}
  - ask: {app: urgent, key: urgent, resources: {vcore: 4}, priority: 10}
  - wait: 58m20s
  - expect: &kept
      apps: {urgent: {allocated: 0, pending: 1}}
      nodes: {large: {reservations: [wide]}}
      released: {batch: {PREEMPTED_BY_SCHEDULER: 3}}
  - wait: 3m
  - expect: *kept
  - shim: {holdConfirmations: false}
  - wait: 1m
  - expect:
      apps: {wide: {nodes: {large: 1}}, urgent: {nodes: {large: 1}}, batch: {allocatedKeys: [run-1]}}
