# For clients: any ready node.
apiVersion: v1
kind: Service
metadata:
  name: freshet
spec:
  selector: {app.kubernetes.io/name: freshet}
  ports:
    - {name: sql, port: 5454, targetPort: sql}
    - {name: http, port: 5455, targetPort: http}
---
# A name for each node, as freshet-0.freshet-nodes, which lasts while the cluster recovers.
apiVersion: v1
kind: Service
metadata:
  name: freshet-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: freshet}
  ports:
    - {name: sql, port: 5454, targetPort: sql}
    - {name: http, port: 5455, targetPort: http}
    - {name: peer, port: 5456, targetPort: peer}
