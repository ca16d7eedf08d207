about: The shim's refusals rule nodes out, and are summed by message.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: work
steps:
  - node: {id: n, count: 3, resources: {vcore: 4}}
  - app: {id: job, queue: root.work}
  - ask:
      app: job
      key: picky
      resources: {vcore: 1}
      shimRefuses: {n-1: no volume, n-2: no volume}
  - ask:
      app: job
      key: stuck
      resources: {vcore: 1}
      shimRefuses: {n-1: no volume, n-2: no volume, n-3: wrong disk}
  - wait: 1s
  - expect:
      asks:
        picky: {node: n-3}
        stuck: {node: "", predicateErrors: {no volume: 2, wrong disk: 1}}
