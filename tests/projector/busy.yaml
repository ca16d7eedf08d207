about: A small cluster on which something of every kind has happened.
config:
  partitions:
    - name: default
      placementrules:
        - name: provided
          create: true
          filter: {type: deny, users: [mallory]}
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: batch
              limits:
                - {limit: people, users: [bob], maxresources: {vcore: 20}, maxapplications: 3}
                - {limit: team, groups: [dev], maxresources: {vcore: 30}}
            - name: ml
              resources: {guaranteed: {vcore: 2}, max: {vcore: 2}}
              maxapplications: 5
              properties: {preemption.delay: 90s, priority.offset: "5"}
steps:
  - node: {id: small, resources: {vcore: 4, memory: 8Gi}, labels: {si/hostname: host-s}}
  - node: {id: large, resources: {vcore: 8, memory: 8Gi}, labels: {si/instance-type: l8}}
  - foreign: {key: uid-9, name: kube-proxy-x, node: large, kind: static, resources: {vcore: 1}}
  - app: {id: refused, queue: root.batch, user: mallory}

  # A job runs for 100 s, after one failed bind, and completes.
  - app: {id: done, queue: root.batch, user: bob, groups: [dev]}
  - ask: {app: done, key: done-1, namespace: etl, resources: {vcore: 2}}
  - wait: 1s
  - release: {app: done, key: done-1, type: SCHEDULING_FAILED_ON_RM}
  - wait: 100500ms
  - expect: {asks: {done-1: {node: large}}}
  - release: {app: done, key: done-1}
  - wait: 1m

  # A gang takes two cores, and a filler takes the other nine.
  - app: {id: gang, queue: root.batch, user: ann, gang: {resources: {vcore: 2}, timeout: 20h}}
  - ask: {app: gang, key: hold, count: 2, resources: {vcore: 1}, placeholder: true, taskGroup: workers}
  - wait: 10s
  - ask: {app: gang, key: worker, resources: {vcore: 1}, taskGroup: workers}
  - wait: 1s
  - app: {id: filler, queue: root.batch, user: bob, groups: [dev]}
  - ask: {app: filler, key: filler, count: 9, resources: {vcore: 1}}
  - wait: 1m

  # root.ml preempts two of them for its first ask, and its max holds back the second.
  - app: {id: train, queue: root.ml, user: cy}
  - ask: {app: train, key: train, count: 2, namespace: ml, priority: 7, resources: {vcore: 2}}
  - wait: 5m

  # Room comes free that is too little for a large ask, which reserves. Another fits no node's labels.
  - release: {app: filler, key: filler, count: 5}
  - app: {id: wide, queue: root.batch, user: ann}
  - ask: {app: wide, key: wide-1, priority: 3, resources: {vcore: 5}}
  - ask: {app: wide, key: picky, resources: {vcore: 1}, constraints: {nodeSelector: {zone: nowhere}}}
  - wait: 1m
