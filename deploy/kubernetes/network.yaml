# Tests the links between GPU nodes, with one pod on each. They meet in a volume that all share.
# Set the image, the count of nodes (three times), the GPUs and RDMA resource of a node, and the claim.
# The image must have your NCCL and rdma-core: build it with your jobs' image as BASE.
apiVersion: batch/v1
kind: Job
metadata:
  name: gpuproof-network
spec:
  completions: 4
  parallelism: 4
  # A pod's index is its rank. One that fails is not tried again, and does not stop the others.
  completionMode: Indexed
  backoffLimitPerIndex: 0
  activeDeadlineSeconds: 1800
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpuproof-network
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # The pod then has the node's NICs, and its name, by which a verdict calls it.
      hostNetwork: true
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      securityContext:
        # IPC_LOCK lifts the limit on locked memory only for root.
        runAsUser: 0
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gpuproof
          image: registry.example.com/gpuproof:0.1.0
          # A pod that must first pull its image may be minutes behind the others.
          args: [network, --size, "4", --timeout, 5m, --out, /records/$(JOB)/, --report, /records/$(JOB)/network.html]
          env:
            - name: JOB
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}
          resources:
            limits: {nvidia.com/gpu: 8, rdma/rdma_shared_device_a: 1}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [IPC_LOCK]}
          volumeMounts:
            - {name: records, mountPath: /records}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: records
          persistentVolumeClaim: {claimName: gpuproof-records}  # ReadWriteMany
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 2Gi}
