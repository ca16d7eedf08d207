about: After a failed bind the ask avoids the node for 30 s, then for twice as long.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: work
steps:
  - node: {id: box, resources: {vcore: 16}}
  - app: {id: job, queue: root.work}
  - ask: {app: job, key: task, resources: {vcore: 1}}
  - wait: 1s
  - release: {app: job, key: task, type: SCHEDULING_FAILED_ON_RM}
  - wait: 29s
  - expect: &waiting
      apps: {job: {state: Running, allocated: 0, pendingKeys: [task]}}
      queues: {root.work: {allocated: {}, pending: {vcore: 1000}}}
  - wait: 2s
  - expect: &running
      apps: {job: {state: Running, nodes: {box: 1}, pending: 0}}
  - release: {app: job, key: task, type: SCHEDULING_FAILED_ON_RM}
  - wait: 59s
  - expect: *waiting
  - wait: 2s
  - expect: *running
  - release: {app: job, key: task, type: SCHEDULING_FAILED_ON_RM}
  - node: {id: other, resources: {vcore: 16}}
  - wait: 1s
  - expect:
      asks:
        task: {node: other}
