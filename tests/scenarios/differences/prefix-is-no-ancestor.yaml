about: root.a keeps its guarantee against root.ab.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: a, resources: {guaranteed: {vcore: 3}}}
            - {name: ab, resources: {guaranteed: {vcore: 4}}}
steps:
  - node: {id: box, resources: {vcore: 4}}
  - app: {id: first, queue: root.a}
  - ask: {app: first, key: first, count: 4, resources: {vcore: 1}}
  - wait: 1s
  - app: {id: second, queue: root.ab}
  - ask: {app: second, key: second, count: 4, resources: {vcore: 1}}
  - wait: 10m
  - expect:
      apps: {first: {allocated: 3}, second: {allocated: 1}}
