about: A repeated confirmation or release changes nothing.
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
  - confirm: {times: 2}
  - ask: {app: job, key: extra, resources: {vcore: 1}}
  - wait: 1s
  - expect:
      apps: {job: {allocatedKeys: [extra, task], placeholders: 0}}
      queues: {root.work: {allocated: {vcore: 3000}}}
  - release: {app: job, key: extra}
  - release: {app: job, key: extra}
  - wait: 1s
  - expect:
      apps: {job: {state: Running, allocatedKeys: [task]}}
      queues: {root.work: {allocated: {vcore: 2000}}}
      released: {job: {PLACEHOLDER_REPLACED: 1, STOPPED_BY_RM: 1}}
