about: Siblings that share only their parent's guarantee do not preempt each other.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: team
              resources: {guaranteed: {vcore: 10}}
              queues:
                - name: a
                - name: b
steps:
  - node: {id: box, resources: {vcore: 2}}
  - shim: {resubmitVictims: true}
  - app: {id: filler, queue: root.team.b}
  - ask: {app: filler, key: fill, count: 2, resources: {vcore: 1}}
  - wait: 1s
  - app: {id: asker, queue: root.team.a}
  - ask: {app: asker, key: want, resources: {vcore: 1}}
  - wait: 3h
  - expect:
      apps: {filler: {allocated: 2}, asker: {allocated: 0, pending: 1}}
      released: {filler: {}, asker: {}}
