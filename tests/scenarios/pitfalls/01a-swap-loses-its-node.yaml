about: When the node of a swap goes, the real ask waits again and runs as an ordinary one.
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
  - ask: {app: job, key: task, resources: {vcore: 2}, taskGroup: g}
  - wait: 1s
  - expect:
      apps: {job: {allocated: 0, placeholders: 1, nodes: {n1: 1}}}
      released: {job: {PLACEHOLDER_REPLACED: 1}}
  - removeNode: n1
  - expect:
      apps: {job: {allocated: 0, placeholders: 0, pendingKeys: [task]}}
      queues: {root.work: {allocated: {}, pending: {vcore: 2000}}}
  - wait: 1s
  - confirm: {keys: [spot]}
  - wait: 1s
  - expect:
      apps: {job: {state: Running, allocatedKeys: [task], pending: 0, nodes: {n2: 1}}}
      queues: {root.work: {allocated: {vcore: 2000}, pending: {}}}
