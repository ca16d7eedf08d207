about: Free room counts with the victims', so no more are taken than the ask needs.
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
  - node: {id: box, resources: {vcore: 4}}
  - app: {id: filler, queue: root.b}
  - ask: {app: filler, key: fill, count: 2, resources: {vcore: 1}}
  - wait: 1s
  - app: {id: urgent, queue: root.a}
  - ask: {app: urgent, key: want, resources: {vcore: 3}}
  - wait: 1m
  - expect:
      apps: {filler: {allocatedKeys: [fill-1]}, urgent: {allocated: 1}}
