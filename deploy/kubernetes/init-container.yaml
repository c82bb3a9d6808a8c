# A pod that starts its work only on a host without a fault. Copy the init container into your own.
# After a fault, `kubectl describe pod` shows the verdict as the init container's message.
apiVersion: v1
kind: Pod
metadata:
  name: checked-training
spec:
  restartPolicy: Never
  initContainers:
    - name: collbench-health
      image: YOUR_IMAGE  # Change: your build of collbench's Containerfile.
      # In Slurm's style, only a fault of the host gives an exit code other than 0.
      command: [collbench, health, --exit-style, slurm, --quiet, --expect-gpus, "8"]
      terminationMessagePolicy: FallbackToLogsOnError
      resources:
        limits:
          nvidia.com/gpu: 8
          rdma/rdma_shared_device_a: 1  # Change: your RDMA device plugin's resource.
      securityContext:
        capabilities:
          add: [IPC_LOCK]  # RDMA locks its buffers in memory.
      volumeMounts:
        - name: shm
          mountPath: /dev/shm
  containers:
    - name: training
      image: YOUR_IMAGE  # Change
      resources:
        limits:
          nvidia.com/gpu: 8
  volumes:
    - name: shm
      emptyDir:
        medium: Memory
