about: No victim takes its queue below its guarantee, so resubmitted tasks preempt nothing.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: a, resources: {guaranteed: {vcore: 5}}}
            - {name: b, resources: {guaranteed: {vcore: 5}}}
steps:
  - node: {id: box, resources: {vcore: 11}}
  - shim: {resubmitVictims: true}
  - app: {id: first, queue: root.a}
  - ask: {app: first, key: first, count: 5, resources: {vcore: 2}}
  - wait: 1s
  - app: {id: second, queue: root.b}
  - ask: {app: second, key: second, count: 5, resources: {vcore: 2}}
  - wait: 3h
  - expect:
      queues: {root.a: {allocated: {vcore: 6000}}, root.b: {allocated: {vcore: 4000}}}
      released: {first: {PREEMPTED_BY_SCHEDULER: 2}, second: {}}
