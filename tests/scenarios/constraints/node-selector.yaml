about: An ask runs only on a node with all of its labels, and a new label wakes it.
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
  - node: {id: b, resources: {vcore: 16}, labels: {zone: b, disk: ssd}}
  - app: {id: job, queue: root.work}
  - ask:
      app: job
      key: fast
      resources: {vcore: 1}
      constraints:
        nodeSelector: {zone: b, disk: ssd}
  - ask:
      app: job
      key: stuck
      resources: {vcore: 1}
      constraints:
        nodeSelector: {zone: a, disk: ssd}
  - wait: 1s
  - expect:
      asks:
        fast: {node: b}
        stuck: {node: "", why: [NODES]}
  - updateNode: {id: a, labels: {zone: a, disk: ssd}}
  - wait: 1s
  - expect:
      asks:
        stuck: {node: a}
