about: The guaranteed sibling takes one victim, which does not preempt it back.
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
                - {name: a, resources: {guaranteed: {vcore: 1}}}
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
      apps: {filler: {allocatedKeys: [fill-1], pendingKeys: [fill-2+]}, asker: {allocated: 1}}
      released: {filler: {PREEMPTED_BY_SCHEDULER: 1}, asker: {}}
