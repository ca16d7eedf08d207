about: Anti-affinity keeps an ask from matching pods, and matching asks from it.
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
  - node: {id: b2, resources: {vcore: 16}, labels: {zone: b}}
  - app: {id: job, queue: root.work}
  - ask:
      app: job
      key: db
      resources: {vcore: 1}
      count: 3
      labels: {app: db}
      constraints:
        podAntiAffinity: [{topologyKey: zone, labelSelector: {matchLabels: {app: db}}}]
  - wait: 1s
  - expect:
      asks:
        db-1: {node: a}
        db-2: {node: b}
        db-3: {node: "", why: [NODES]}
  - ask:
      app: job
      key: lookalike
      resources: {vcore: 1}
      labels: {app: db}
  - ask:
      app: job
      key: elsewhere
      resources: {vcore: 1}
      labels: {app: db}
      namespace: other
  - wait: 1s
  - expect:
      asks:
        lookalike: {node: "", why: [NODES]}
        elsewhere: {node: b2}
  - release: {app: job, key: db-1}
  - wait: 1s
  - expect:
      asks:
        db-3: {node: a}
        lookalike: {node: "", why: [NODES]}
