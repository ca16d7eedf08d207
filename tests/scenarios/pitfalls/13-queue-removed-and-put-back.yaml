about: A draining queue takes no new work; put back, it is active and outlives the clean-up.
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
  - node: {id: box, resources: {vcore: 4}}
  - app: {id: old, queue: root.a}
  - ask: {app: old, key: old, resources: {vcore: 1}}
  - wait: 1s
  - reconfigure:
      id: without
      config:
        partitions:
          - name: default
            queues:
              - name: root
                submitacl: "*"
                queues:
                  - name: b
  - app: {id: refused, queue: root.a}
  - wait: 1m
  - expect:
      apps: {old: {state: Running, allocated: 1}, refused: null}
      queues: {root.a: {state: Draining}}
  - reconfigure:
      id: with
      config:
        partitions:
          - name: default
            queues:
              - name: root
                submitacl: "*"
                queues:
                  - name: a
                  - name: b
  - app: {id: new, queue: root.a}
  - ask: {app: new, key: new, resources: {vcore: 1}}
  - wait: 1s
  - release: {app: old, key: old}
  - release: {app: new, key: new}
  - wait: 5m
  - expect:
      apps: {old: {state: Completed}, new: {state: Completed}}
      queues: {root.a: {state: Active}}
      rejected: {apps: [refused], configs: []}
