about: Each operator has Kubernetes' meaning; a term needs all of its tests, and one term is enough.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: work
steps:
  - node: {id: a, resources: {vcore: 16}, labels: {zone: a, cores: 9, old: yes}}
  - node: {id: b, resources: {vcore: 16}, labels: {zone: b, cores: 10, old: yes, gpu: t4}}
  - node: {id: c, resources: {vcore: 16}, labels: {cores: 2}}
  - app: {id: job, queue: root.work}
  - ask:
      app: job
      key: in
      resources: {vcore: 1}
      constraints:
        nodeAffinity:
          - matchExpressions: [{key: zone, operator: In, values: [b, z]}]
  - ask:
      app: job
      key: not-in
      resources: {vcore: 1}
      constraints:
        nodeAffinity:
          - matchExpressions: [{key: zone, operator: NotIn, values: [a, b]}]
  - ask:
      app: job
      key: exists
      resources: {vcore: 1}
      constraints:
        nodeAffinity:
          - matchExpressions: [{key: gpu, operator: Exists}]
  - ask:
      app: job
      key: absent
      resources: {vcore: 1}
      constraints:
        nodeAffinity:
          - matchExpressions: [{key: old, operator: DoesNotExist}]
  - ask:
      app: job
      key: above
      resources: {vcore: 1}
      constraints:
        nodeAffinity:
          - matchExpressions: [{key: cores, operator: Gt, values: [9]}]
  - ask:
      app: job
      key: below
      resources: {vcore: 1}
      constraints:
        nodeAffinity:
          - matchExpressions: [{key: cores, operator: Lt, values: [9]}]
  - ask:
      app: job
      key: named
      resources: {vcore: 1}
      constraints:
        nodeAffinity:
          - matchFields: [{key: metadata.name, operator: In, values: [c]}]
  - ask:
      app: job
      key: either
      resources: {vcore: 1}
      constraints:
        nodeAffinity:
          - matchExpressions: [{key: zone, operator: In, values: [z]}]
          - matchExpressions: [{key: gpu, operator: Exists}]
  - ask:
      app: job
      key: both
      resources: {vcore: 1}
      constraints:
        nodeAffinity:
          - matchExpressions: [{key: zone, operator: In, values: [a]}, {key: gpu, operator: Exists}]
  - ask:
      app: job
      key: empty-term
      resources: {vcore: 1}
      constraints:
        nodeAffinity: [{}]
  - wait: 1s
  - expect:
      asks:
        in: {node: b}
        not-in: {node: c}
        exists: {node: b}
        absent: {node: c}
        above: {node: b}
        below: {node: c}
        named: {node: c}
        either: {node: b}
        both: {node: "", why: [NODES]}
        empty-term: {node: "", why: [NODES]}
