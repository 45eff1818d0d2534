# A Serve application that needs no network and no image of its own. It needs the KubeRay operator.
#
#   raysync apply examples/workloads/service --wait
#   kubectl port-forward service/greeter-serve-svc 8000
#   curl 'localhost:8000/?name=Ada'
#
# An edit to the greeting is applied in place. An edit to an image starts a second cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter-code
data:
  greeter.py: |
    from ray import serve


    @serve.deployment
    class Greeter:
        greeting = "Hello"

        def reconfigure(self, config):
            self.greeting = config["greeting"]

        def __call__(self, request):
            return f"{self.greeting}, {request.query_params.get('name', 'world')}!\n"


    app = Greeter.bind()
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: greeter
spec:
  serveConfigV2: |
    applications:
      - name: greeter
        import_path: greeter:app
        route_prefix: /
        runtime_env:
          env_vars:
            PYTHONPATH: /opt/greeter
        deployments:
          - name: Greeter
            num_replicas: 1
            user_config:
              greeting: Hello
            ray_actor_options:
              num_cpus: 0.5
  rayClusterConfig:
    rayVersion: "2.52.0"
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            - name: ray-head
              image: rayproject/ray:2.52.0
              resources:
                requests: {cpu: 250m, memory: 2Gi}
                limits: {cpu: "2", memory: 4Gi}
              volumeMounts:
                - {name: code, mountPath: /opt/greeter}
          volumes:
            - name: code
              configMap: {name: greeter-code}
    workerGroupSpecs:
      - groupName: workers
        replicas: 1
        template:
          spec:
            containers:
              - name: ray-worker
                image: rayproject/ray:2.52.0
                resources:
                  requests: {cpu: 250m, memory: 512Mi}
                  limits: {cpu: "1", memory: 2Gi}
                volumeMounts:
                  - {name: code, mountPath: /opt/greeter}
            volumes:
              - name: code
                configMap: {name: greeter-code}
