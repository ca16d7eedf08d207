about: A real task whose placeholder is on a node that it may not use runs on another.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: work
steps:
  - node: {id: a, resources: {vcore: 16}, labels: {zone: a}}
  - node: {id: b, resources: {vcore: 16}, labels: {zone: b}}
  - app: {id: job, queue: root.work, gang: {resources: {vcore: 1}}}
  - ask: {app: job, key: spot, resources: {vcore: 1}, placeholder: true, taskGroup: g}
  - wait: 1s
  - expect:
      asks:
        spot: {node: a}
  - ask:
      app: job
      key: task
      resources: {vcore: 1}
      taskGroup: g
      constraints:
        nodeSelector: {zone: b}
  - wait: 1s
  - expect:
      apps: {job: {placeholders: 0, nodes: {b: 1}}}
      released: {job: {PLACEHOLDER_REPLACED: 1}}
