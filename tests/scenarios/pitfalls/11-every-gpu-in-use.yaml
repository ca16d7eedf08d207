about: Preemption works when none of a resource is left, and the freed GPU goes to the preemptor.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: a, resources: {guaranteed: {nvidia.com/gpu: 1}}}
            - name: b
steps:
  - node: {id: box, resources: {vcore: 16, nvidia.com/gpu: 2}}
  - app: {id: filler, queue: root.b}
  - ask: {app: filler, key: fill, count: 3, resources: {vcore: 1, nvidia.com/gpu: 1}}
  - wait: 1s
  - shim: {holdConfirmations: true}
  - app: {id: urgent, queue: root.a}
  - ask: {app: urgent, key: urgent, resources: {vcore: 1, nvidia.com/gpu: 1}}
  - wait: 1m
  - expect:
      nodes: {box: {reservations: [urgent]}}
      released: {filler: {PREEMPTED_BY_SCHEDULER: 1}}
  - confirm: {}
  - wait: 1s
  - expect:
      apps: {urgent: {allocated: 1}, filler: {allocatedKeys: [fill-1], pendingKeys: [fill-3]}}
      released: {filler: {PREEMPTED_BY_SCHEDULER: 1}}
