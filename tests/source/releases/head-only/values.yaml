nameOverride: ""
worker: {disabled: true}
gcsFaultTolerance: {enabled: false, redisAddress: "unused:6379"}
head: {enableInTreeAutoscaling: false, volumes: [], volumeMounts: [], priority: 0}
