image: {repository: example.com/trainer, tag: 1.10}
head:
  enableInTreeAutoscaling: "false"
  rayStartParams:
    include-dashboard: yes
    disable-usage-stats: off
    object-store-memory: 1500000000
    memory: "4000000000"
    max-worker-port: 19999
    fraction: 0.25
    tiny: 0.00001
    large: 999999
    larger: 1000000
    octal: 0644
    empty: ""
    resources: '"{\"disk\": 1}"'
    temp-dir: /tmp/é
