# kubectl apply -k, after the steps in docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: freshet
resources: [statefulset.yaml, services.yaml, policies.yaml]

images:
  - name: freshet
    newName: registry.example.com/freshet # built from ../Dockerfile
    newTag: v1.0.0

# A change here restarts the nodes, one at a time.
configMapGenerator:
  - name: freshet
    literals:
      - FRESHET_CLUSTER=https://etcd.example.com:2379/freshet
      - FRESHET_BACKUP=s3://example-bucket/freshet
      - AWS_REGION=us-east-1
      # Longer than a pod takes to come back, or each restart moves shards. It is also
      # how long the whole cluster waits for a machine that has died.
      - FRESHET_GRACE=60s
