apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2026-03-01T12:00:00Z'
    deletionGracePeriodSeconds: 30
    deletionTimestamp: '2026-03-01T12:00:00Z'
    labels:
      app.kubernetes.io/name: web
      tier: 前端
    name: b
    namespace: shop
    ownerReferences:
    - controller: true
      kind: ReplicaSet
      name: web-5d8f
      uid: web
    resourceVersion: '100'
    uid: uid-b
  spec:
    containers:
    - env:
      - name: DB_PASSWORD
        value: hunter two
      image: web:1
      name: web
    nodeName: node-b
  status:
    conditions:
    - status: 'True'
      type: Initialized
    - message: 'said "so"

        and <more>'
      status: 'True'
      type: Ready
    phase: Running
    podIP: 10.0.0.1
kind: List
metadata:
  resourceVersion: ''
---
apiVersion: v1
kind: Secret
metadata: &m {name: db}
spec: {<<: *m}
data:
  DB_HOST: ZGI=
