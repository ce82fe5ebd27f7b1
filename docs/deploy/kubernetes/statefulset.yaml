apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: freshet
spec:
  replicas: 3
  serviceName: freshet-nodes
  selector:
    matchLabels: {app.kubernetes.io/name: freshet}
  # No node is ready while one with shards is away. OrderedReady would not create that one
  # until the others were ready, which is after the grace period, when they have its shards.
  podManagementPolicy: Parallel
  # Even so, an update takes one pod at a time, and waits until its successor is ready.
  updateStrategy: {type: RollingUpdate}
  minReadySeconds: 15
  template:
    metadata:
      labels: {app.kubernetes.io/name: freshet}
    spec:
      # A node waits up to 20 s for a last checkpoint. To cut it short loses no commit.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be FRESHET_* variables, as settings are
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {app.kubernetes.io/name: freshet}
      containers:
        - name: freshet
          image: freshet
          args:
            - serve
            - --data=/data/node
            - --node-name=$(POD_NAME)
            - --listen=:5454
            - --http=:5455
            - --peer-listen=:5456
            # Nodes find each other in etcd, so no DNS cache delays a restart. Brackets suit IPv4 and IPv6.
            - --peer-advertise=[$(POD_IP)]:5456
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --cluster-ca=/etcd/ca.crt
            - --cluster-cert=/etcd/tls.crt
            - --cluster-key=/etcd/tls.key
          envFrom:
            - configMapRef: {name: freshet}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: FRESHET_WORKERS
              valueFrom: {resourceFieldRef: {resource: requests.cpu}}
            - name: FRESHET_PASSWORD
              valueFrom: {secretKeyRef: {name: freshet, key: password}}
            - name: FRESHET_CLUSTER_SECRET
              valueFrom: {secretKeyRef: {name: freshet, key: cluster-secret}}
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: freshet, key: s3-access-key}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: freshet, key: s3-secret-key}}
          ports:
            - {name: sql, containerPort: 5454}
            - {name: http, containerPort: 5455}
            - {name: peer, containerPort: 5456}
          # /healthz depends on no other node, nor on etcd or S3, whose outages no restart mends.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          # The budget for state is half of the memory limit. CPU has none: a throttled node holds up all.
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: etcd, mountPath: /etcd, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: freshet-tls, defaultMode: 0440}
        - name: etcd
          secret: {secretName: freshet-etcd, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
