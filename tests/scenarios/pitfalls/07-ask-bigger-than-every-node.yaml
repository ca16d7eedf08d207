about: An ask that fits no node reserves nothing, preempts nothing, and blocks nobody.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: a, resources: {guaranteed: {vcore: 6}}}
            - name: b
steps:
  - node: {id: n, count: 2, resources: {vcore: 4}}
  - app: {id: filler, queue: root.b}
  - ask: {app: filler, key: left, count: 3, resources: {vcore: 1}, node: n-1}
  - ask: {app: filler, key: right, count: 3, resources: {vcore: 1}, node: n-2}
  - app: {id: huge, queue: root.a}
  - ask: {app: huge, key: huge, resources: {vcore: 5}}
  - wait: 2m
  - app: {id: small, queue: root.a}
  - ask: {app: small, key: small, resources: {vcore: 1}}
  - wait: 1s
  - expect:
      apps: {filler: {allocated: 6}, huge: {pending: 1}, small: {allocated: 1}}
      nodes: {n-1: {reservations: []}, n-2: {reservations: []}}
      released: {filler: {}}
