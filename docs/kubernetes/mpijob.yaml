# collbench on four hosts with eight GPUs each, under Kubeflow's MPI Operator.
# Change the lines that are marked "Change". The report is in the launcher's log:
#
#   kubectl logs job/collbench-launcher
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: collbench
spec:
  slotsPerWorker: 8
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    backoffLimit: 0
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never  # With the default, a launcher that fails is deleted, and its log too.
      template:
        spec:
          containers:
            - name: launcher
              # Change, here and below: your build of collbench's Containerfile.
              image: YOUR_IMAGE
              command: [mpirun, --allow-run-as-root, --bind-to, none, -x, PATH, -x, LD_LIBRARY_PATH]
              args: [sh, -c, 'exec collbench diagnose --host-name "$(cat /tmp/node-name)"']
    Worker:
      replicas: 4  # Change: the number of hosts.
      template:
        spec:
          containers:
            - name: worker
              image: YOUR_IMAGE
              # The ranks are started through ssh, and so do not get this container's variables.
              command: [sh, -c]
              args: ['echo "$NODE_NAME" > /tmp/node-name && ssh-keygen -A && exec /usr/sbin/sshd -De']
              env:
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
