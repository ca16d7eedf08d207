about: A required-node ask preempts although the cluster has no headroom.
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
  - app: {id: urgent, queue: root.a}
  - ask: {app: urgent, key: daemon, resources: {vcore: 1}, requiredNode: b}
  - wait: 5s
  - expect:
      apps: {filler: {allocatedKeys: [on-a]}, urgent: {nodes: {b: 1}}}
