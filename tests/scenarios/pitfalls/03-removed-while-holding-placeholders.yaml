about: Removing an application gives back what its placeholders held.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: work, resources: {max: {vcore: 4}}}
steps:
  - node: {id: box, resources: {vcore: 8}}
  - app: {id: first, queue: root.work, gang: {resources: {vcore: 4}}}
  - ask: {app: first, key: spot, count: 4, resources: {vcore: 1}, placeholder: true, taskGroup: g}
  - wait: 1s
  - ask: {app: first, key: task, resources: {vcore: 1}, taskGroup: g}
  - wait: 1s
  - expect:
      apps: {first: {allocated: 1, placeholders: 3}}
  - removeApp: first
  - expect:
      nodes: {box: {allocated: {}}}
      queues: {root: {allocated: {}}, root.work: {allocated: {}, pending: {}}}
  - app: {id: second, queue: root.work}
  - ask: {app: second, key: whole, resources: {vcore: 4}}
  - wait: 1s
  - expect:
      apps: {first: null, second: {state: Running, allocated: 1}}
