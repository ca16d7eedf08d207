about: A placeholder that is being swapped is never a victim, although it is the newest.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: a, resources: {guaranteed: {vcore: 2}}}
            - name: b
steps:
  - node: {id: box, resources: {vcore: 4}}
  - app: {id: gang, queue: root.b, gang: {resources: {vcore: 4}}}
  - ask: {app: gang, key: older, resources: {vcore: 2}, placeholder: true, taskGroup: first}
  - wait: 1s
  - ask: {app: gang, key: newer, resources: {vcore: 2}, placeholder: true, taskGroup: second}
  - wait: 1s
  - shim: {holdConfirmations: true}
  - ask: {app: gang, key: task, resources: {vcore: 2}, taskGroup: second}
  - wait: 1s
  - app: {id: urgent, queue: root.a}
  - ask: {app: urgent, key: urgent, resources: {vcore: 2}}
  - wait: 1m
  - expect:
      asks: {older: {preemptedFor: urgent}, newer: {preemptedFor: ""}}
      released: {gang: {PLACEHOLDER_REPLACED: 1, PREEMPTED_BY_SCHEDULER: 1}}
  - confirm: {}
  - wait: 1s
  - expect:
      apps: {gang: {allocatedKeys: [task], placeholders: 0}, urgent: {allocated: 1}}
      released: {gang: {PLACEHOLDER_REPLACED: 1, PREEMPTED_BY_SCHEDULER: 1}}
