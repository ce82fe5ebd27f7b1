apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: freshet
spec:
  maxUnavailable: 1
  # While one node is away the others are unready too, and AlwaysAllow would let all be evicted.
  unhealthyPodEvictionPolicy: IfHealthyBudget
  selector:
    matchLabels: {app.kubernetes.io/name: freshet}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: freshet
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: freshet}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: peer}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: freshet}
    # Add a `from` to narrow who may try a password.
    - ports: [{port: sql}, {port: http}]
