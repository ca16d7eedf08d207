about: Nobody is evicted from a node that the shim refuses.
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
      key: stuck
      resources: {vcore: 2}
      shimRefuses: {a: no volume, b: wrong disk}
  - wait: 1m
  - expect:
      asks: {stuck: {predicateErrors: {no volume: 1, wrong disk: 1}}}
      released: {filler: {}}
  - ask:
      app: urgent
      key: picky
      resources: {vcore: 2}
      shimRefuses: {a: no volume}
  - wait: 1m
  - expect:
      apps: {filler: {allocatedKeys: [on-a]}, urgent: {allocatedKeys: [picky]}}
