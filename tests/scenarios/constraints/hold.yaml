about: An ask that the shim holds back waits until it is sent again without the hold.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: work
steps:
  - node: {id: box, resources: {vcore: 16}}
  - app: {id: job, queue: root.work}
  - ask: {app: job, key: gated, resources: {vcore: 1}, hold: scheduling gate}
  - wait: 1m
  - expect:
      asks: {gated: {node: "", why: [HELD]}}
      nodes: {box: {reservations: []}}
  - ask: {app: job, key: gated, resources: {vcore: 1}}
  - wait: 1s
  - expect:
      asks:
        gated: {node: box}
