about: When the node that a swap was bound for goes, the real ask waits again and the placeholder still goes.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: work
steps:
  - node: {id: n1, resources: {vcore: 4}}
  - node: {id: n2, resources: {vcore: 4}}
  - app: {id: job, queue: root.work, gang: {resources: {vcore: 2}}}
  - ask: {app: job, key: spot, resources: {vcore: 2}, placeholder: true, taskGroup: g}
  - wait: 1s
  - shim: {holdConfirmations: true}
  - ask: {app: job, key: task, resources: {vcore: 2}, taskGroup: g, avoidNodes: [n1]}
  - wait: 1s
  - expect:
      apps: {job: {allocated: 0, placeholders: 1, nodes: {n1: 1}}}
      released: {job: {PLACEHOLDER_REPLACED: 1}}
  - removeNode: n2
  - wait: 1s
  - expect:
      apps: {job: {allocated: 0, placeholders: 1, pendingKeys: [task]}}
  - confirm: {}
  - wait: 1s
  - expect:
      apps: {job: {allocated: 0, placeholders: 0, pendingKeys: [task]}}
      queues: {root.work: {allocated: {}, pending: {vcore: 2000}}}
  - node: {id: n3, resources: {vcore: 4}}
  - wait: 1s
  - expect:
      apps: {job: {state: Running, pending: 0, nodes: {n3: 1}}}
