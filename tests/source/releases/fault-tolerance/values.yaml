gcsFaultTolerance:
  enabled: true
  redisAddress: redis:6379
  externalStorageNamespace: 2024
  redisUsername: {value: ray}
  redisPassword:
    valueFrom: {secretKeyRef: {name: redis, key: password}}
head:
  headService:
    metadata: {name: front-door, annotations: {example.com/internal: "true"}}
