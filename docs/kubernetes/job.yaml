# collbench on four hosts with eight GPUs each. Needs Kubernetes 1.29 or later.
# Change the lines that are marked "Change". The report is in the first pod's log:
#
#   kubectl logs --tail -1 -l job-name=collbench,batch.kubernetes.io/job-completion-index=0
apiVersion: v1
kind: Service
metadata:
  name: collbench
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: collbench
---
apiVersion: batch/v1
kind: Job
metadata:
  name: collbench
spec:
  completionMode: Indexed
  completions: 4  # Change: the number of hosts, here, in the next line and in WORLD_SIZE.
  parallelism: 4
  # No retries. With `backoffLimit: 0`, the first pod to fail would have the others deleted, and
  # the report with them.
  backoffLimitPerIndex: 0
  template:
    spec:
      subdomain: collbench
      restartPolicy: Never
      containers:
        - name: collbench
          image: YOUR_IMAGE  # Change: your build of collbench's Containerfile.
          command: [collbench, diagnose, --ranks-per-host, auto, --host-name, $(NODE_NAME)]
          env:
            - name: RANK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: WORLD_SIZE
              value: "4"
            - name: MASTER_ADDR
              value: collbench-0.collbench
            - name: MASTER_PORT
              value: "29500"
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            requests:
              cpu: 32
              memory: 64Gi
            limits:
              nvidia.com/gpu: 8
              # Change: your RDMA device plugin's resource, as `kubectl describe node` shows it.
              # Without one, NCCL uses TCP between hosts.
              rdma/rdma_shared_device_a: 1
          securityContext:
            capabilities:
              add: [IPC_LOCK]  # RDMA locks its buffers in memory.
          volumeMounts:
            - name: shm
              mountPath: /dev/shm
      volumes:
        - name: shm
          emptyDir:
            medium: Memory
