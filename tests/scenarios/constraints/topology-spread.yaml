about: No zone gets more than maxSkew ahead of the emptiest, and a node without the label is not used.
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
  - node: {id: b, resources: {vcore: 1}, labels: {zone: b}}
  - node: {id: nowhere, resources: {vcore: 16}}
  - app: {id: job, queue: root.work}
  - ask:
      app: job
      key: web
      resources: {vcore: 1}
      count: 5
      labels: {app: web}
      constraints:
        topologySpread: [{topologyKey: zone, labelSelector: {matchLabels: {app: web}}, maxSkew: 1}]
  - wait: 1s
  - expect:
      apps: {job: {nodes: {a: 2, b: 1}, pending: 2}}
  - resizeNode: {id: b, resources: {vcore: 2}}
  - wait: 1s
  - expect:
      apps: {job: {nodes: {a: 3, b: 2}, pending: 0}}
