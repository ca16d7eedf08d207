about: A soft gang's timeout drops its placeholders, and its real asks then run.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: work
steps:
  - node: {id: box, resources: {vcore: 2}}
  - app: {id: job, queue: root.work, gang: {resources: {vcore: 3}, timeout: 1m}}
  - ask: {app: job, key: spot, count: 3, resources: {vcore: 1}, placeholder: true, taskGroup: g}
  - ask: {app: job, key: task, resources: {vcore: 1}, taskGroup: g, hold: not yet}
  - wait: 61s
  - expect:
      apps: {job: {placeholders: 0, pendingKeys: [task]}}
      released: {job: {TIMEOUT: 3}}
  - ask: {app: job, key: task, resources: {vcore: 1}, taskGroup: g}
  - wait: 1s
  - expect:
      asks:
        task: {node: box}
