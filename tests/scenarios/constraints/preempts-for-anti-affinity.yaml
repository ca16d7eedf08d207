about: A victim is taken because the asker may not run beside it, although the node has room.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: a, resources: {guaranteed: {vcore: 4}}}
            - name: b
steps:
  - node: {id: box, resources: {vcore: 16}}
  - app: {id: filler, queue: root.b}
  - ask:
      app: filler
      key: blocker
      resources: {vcore: 1}
      labels: {app: noisy}
  - ask:
      app: filler
      key: bystander
      resources: {vcore: 1}
  - wait: 1s
  - app: {id: urgent, queue: root.a}
  - ask:
      app: urgent
      key: want
      resources: {vcore: 1}
      constraints:
        podAntiAffinity: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: noisy}}}]
  - wait: 1m
  - expect:
      apps: {filler: {allocatedKeys: [bystander]}, urgent: {allocated: 1}}
