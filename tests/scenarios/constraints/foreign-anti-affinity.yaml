about: A foreign pod's labels and its anti-affinity both bind asks.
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
  - foreign:
      key: quiet
      node: box
      resources: {vcore: 1}
      labels: {app: quiet}
      constraints:
        podAntiAffinity: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: noisy}}}]
  - app: {id: job, queue: root.work}
  - ask:
      app: job
      key: noisy
      resources: {vcore: 1}
      labels: {app: noisy}
  - ask:
      app: job
      key: shy
      resources: {vcore: 1}
      constraints:
        podAntiAffinity: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: quiet}}}]
  - ask:
      app: job
      key: plain
      resources: {vcore: 1}
  - wait: 1s
  - expect:
      asks:
        noisy: {node: "", why: [NODES]}
        shy: {node: "", why: [NODES]}
        plain: {node: box}
  - release: {key: quiet}
  - wait: 1s
  - expect:
      asks:
        noisy: {node: box}
        shy: {node: box}
