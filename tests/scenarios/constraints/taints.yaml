about: An ask needs to tolerate each NoSchedule and NoExecute taint, and lifting a taint wakes it.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: work
steps:
  - node: {id: gpu, resources: {vcore: 16}, taints: [{key: gpu, value: t4}, {key: spot, effect: NoExecute}, {key: old, effect: PreferNoSchedule}]}
  - app: {id: job, queue: root.work}
  - ask:
      app: job
      key: plain
      resources: {vcore: 1}
  - ask:
      app: job
      key: both
      resources: {vcore: 1}
      constraints:
        tolerations: [{key: gpu, value: t4}, {key: spot, operator: Exists}]
  - ask:
      app: job
      key: any
      resources: {vcore: 1}
      constraints:
        tolerations: [{operator: Exists}]
  - ask:
      app: job
      key: wrong-value
      resources: {vcore: 1}
      constraints:
        tolerations: [{key: gpu, value: a100}, {key: spot, operator: Exists}]
  - ask:
      app: job
      key: wrong-effect
      resources: {vcore: 1}
      constraints:
        tolerations: [{operator: Exists, effect: NoSchedule}]
  - wait: 1s
  - expect:
      asks:
        plain: {node: "", why: [NODES]}
        both: {node: gpu}
        any: {node: gpu}
        wrong-value: {node: "", why: [NODES]}
        wrong-effect: {node: "", why: [NODES]}
  - updateNode: {id: gpu, taints: []}
  - wait: 1s
  - expect:
      asks:
        plain: {node: gpu}
        wrong-value: {node: gpu}
        wrong-effect: {node: gpu}
