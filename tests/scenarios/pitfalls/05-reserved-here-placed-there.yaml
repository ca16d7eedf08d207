about: An ask that reserved one node and runs on another is charged there alone, and frees the first.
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
  - node: {id: n, count: 2, resources: {vcore: 4}}
  - app: {id: small, queue: root.b}
  - ask: {app: small, key: on-1, resources: {vcore: 2}, node: n-1}
  - ask: {app: small, key: on-2, resources: {vcore: 2}, node: n-2}
  - app: {id: large, queue: root.a}
  - ask: {app: large, key: whole, resources: {vcore: 4}}
  - wait: 5s
  - expect:
      nodes: {n-1: {reservations: [whole]}, n-2: {reservations: []}}
  - release: {app: small, key: on-2}
  - wait: 1s
  - expect:
      apps: {large: {nodes: {n-2: 1}}}
      nodes:
        n-1: {allocated: {vcore: 2000}, reservations: []}
        n-2: {allocated: {vcore: 4000}, reservations: []}
  - app: {id: late, queue: root.b}
  - ask: {app: late, key: late, resources: {vcore: 1}}
  - wait: 1s
  - expect:
      apps: {late: {nodes: {n-1: 1}}}
