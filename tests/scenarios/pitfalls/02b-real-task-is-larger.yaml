about: A larger real task drops its placeholder at once, and runs without waiting for the timeout.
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
  - ask: {app: job, key: task, resources: {vcore: 5}, taskGroup: g}
  - wait: 1s
  - expect:
      apps: {job: {state: Running, allocatedKeys: [task], placeholders: 0, pending: 0}}
      nodes: {box: {allocated: {vcore: 5000}}}
      queues: {root.work: {allocated: {vcore: 5000}}}
      released: {job: {TIMEOUT: 1}}
