about: A smaller real task takes its placeholder's place, and gives the rest back.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: work
steps:
  - node: {id: box, resources: {vcore: 8}}
  - app: {id: job, queue: root.work, gang: {resources: {vcore: 4}}}
  - ask: {app: job, key: spot, resources: {vcore: 4}, placeholder: true, taskGroup: g}
  - wait: 1s
  - ask: {app: job, key: task, resources: {vcore: 3}, taskGroup: g}
  - wait: 1s
  - expect:
      apps: {job: {state: Running, allocatedKeys: [task], placeholders: 0, pending: 0}}
      nodes: {box: {allocated: {vcore: 3000}}}
      queues: {root.work: {allocated: {vcore: 3000}}}
      released: {job: {PLACEHOLDER_REPLACED: 1}}
