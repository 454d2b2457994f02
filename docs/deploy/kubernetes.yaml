# Three members, and a job that forms them into a cluster. It needs the secret
# shoal-key, and the image in a registry that your cluster pulls from.
apiVersion: v1
kind: Service
metadata:
  name: shoal
spec:
  clusterIP: None
  # A blank node is not ready, and init and the others must find it by name.
  publishNotReadyAddresses: true
  selector: {app: shoal}
  ports:
    - {name: grpc, port: 7420}
---
# For HTTP and gRPC callers that want a member that is ready.
apiVersion: v1
kind: Service
metadata:
  name: shoal-api
spec:
  selector: {app: shoal}
  ports:
    - {name: grpc, port: 7420}
    - {name: https, port: 7422}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shoal
spec:
  serviceName: shoal
  replicas: 3
  # No node is ready before init, and init needs them all.
  podManagementPolicy: Parallel
  # In a rolling update, time for a restarted member to get its hints.
  minReadySeconds: 15
  selector:
    matchLabels: {app: shoal}
  template:
    metadata:
      labels: {app: shoal}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be SHOAL_ variables
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: shoal}
      containers:
        - name: shoal
          image: shoal
          args:
            - serve
            - --name=$(POD)
            - --data=/data/node
            - --listen=0.0.0.0:7420
            - --advertise=$(POD).shoal.$(NAMESPACE).svc:7420
            - --advertise-gossip=$(POD_IP):7421
            - --join=shoal-0.shoal:7420,shoal-1.shoal:7420,shoal-2.shoal:7420
            - --key-file=/key/cluster.key
            - --cert-name=shoal-api,shoal-api.$(NAMESPACE).svc
            - --log-format=json
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: gossip, containerPort: 7421}
            - {name: gossip-udp, containerPort: 7421, protocol: UDP}
            - {name: https, containerPort: 7422}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: key, mountPath: /key, readOnly: true}
      volumes:
        - {name: key, secret: {secretName: shoal-key, defaultMode: 0440}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shoal
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: shoal}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: shoal-init
spec:
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: init
          image: shoal
          args: [init, --key-file=/key/cluster.key, --timeout=10m, "shoal-0.shoal:7420", "shoal-1.shoal:7420", "shoal-2.shoal:7420"]
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: key, mountPath: /key, readOnly: true}
      volumes:
        - {name: key, secret: {secretName: shoal-key, defaultMode: 0440}}
