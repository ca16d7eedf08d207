about: A victim that is slow to go is not named again, and the amount being preempted ends at zero.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: a, resources: {guaranteed: {vcore: 2}}}
            - name: b
steps:
  - node: {id: box, resources: {vcore: 4}}
  - app: {id: filler, queue: root.b}
  - ask: {app: filler, key: fill, count: 4, resources: {vcore: 1}}
  - wait: 1s
  - shim: {holdConfirmations: true}
  - app: {id: urgent, queue: root.a}
  - ask: {app: urgent, key: first, resources: {vcore: 1}}
  - wait: 1m
  - expect:
      asks: {fill-4: {preemptedFor: first}}
      usage: {root.b: {preempting: {vcore: 1000}}}
  - release: {app: urgent, key: first}
  - ask: {app: urgent, key: second, resources: {vcore: 1}}
  - wait: 1m
  - expect:
      asks: {fill-4: {node: box, preemptedFor: first}}
  - shim: {holdConfirmations: false}
  - wait: 1s
  - expect:
      apps: {urgent: {allocatedKeys: [second]}}
      asks: {fill-4: null}
      usage: {root: {preempting: {}}, root.b: {preempting: {}}}
