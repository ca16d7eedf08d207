about: A reload keeps what a group is using, so its limit still holds.
config:
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - {name: work, limits: [{groups: [dev], maxresources: {vcore: 4}}]}
steps:
  - node: {id: box, resources: {vcore: 16}}
  - app: {id: first, queue: root.work, user: ann, groups: [dev]}
  - ask: {app: first, key: run, count: 3, resources: {vcore: 1}}
  - wait: 1s
  - reconfigure:
      id: lower
      config: &lower
        partitions:
          - name: default
            queues:
              - name: root
                submitacl: "*"
                queues:
                  - {name: work, limits: [{groups: [dev], maxresources: {vcore: 3}}]}
  - app: {id: second, queue: root.work, user: ann, groups: [dev]}
  - ask: {app: second, key: more, resources: {vcore: 1}}
  - wait: 5s
  - expect: &at-the-limit
      apps: {first: {allocated: 3}, second: {allocated: 0, pending: 1}}
      asks: {more: {why: [USER_LIMIT]}}
      usage: {root.work: {groups: {dev: {vcore: 3000}}}}
      released: {first: {}}
  - reconfigure: {id: again, config: *lower}
  - wait: 5s
  - expect: *at-the-limit
  - release: {app: first, key: run-1}
  - wait: 1s
  - expect:
      apps: {second: {allocated: 1}}
      usage: {root.work: {groups: {dev: {vcore: 3000}}}}
      rejected: {configs: []}
