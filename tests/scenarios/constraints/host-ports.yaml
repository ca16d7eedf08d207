about: A port is taken once per node, protocol and address, by foreign pods too.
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
  - foreign: {key: proxy, node: box, resources: {vcore: 1}, constraints: {hostPorts: [{port: 443}]}}
  - app: {id: job, queue: root.work}
  - ask:
      app: job
      key: web
      resources: {vcore: 1}
      count: 2
      constraints:
        hostPorts: [{port: 80}]
  - ask:
      app: job
      key: udp
      resources: {vcore: 1}
      constraints:
        hostPorts: [{port: 80, protocol: UDP}]
  - ask:
      app: job
      key: tls
      resources: {vcore: 1}
      constraints:
        hostPorts: [{port: 443, hostIP: 10.0.0.1}]
  - ask:
      app: job
      key: left
      resources: {vcore: 1}
      constraints:
        hostPorts: [{port: 53, hostIP: 10.0.0.1}]
  - ask:
      app: job
      key: right
      resources: {vcore: 1}
      constraints:
        hostPorts: [{port: 53, hostIP: 10.0.0.2}]
  - wait: 1s
  - expect:
      asks:
        web-1: {node: box}
        web-2: {node: "", why: [NODES]}
        udp: {node: box}
        tls: {node: "", why: [NODES]}
        left: {node: box}
        right: {node: box}
  - release: {app: job, key: web-1}
  - release: {key: proxy}
  - wait: 1s
  - expect:
      asks:
        web-2: {node: box}
        tls: {node: box}
