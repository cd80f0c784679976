# A Kubernetes JobSet of two pods. Never run.
# Put in your image and a ReadWriteMany claim, then: kubectl apply -f jobset.yaml
# The rank comes from JOB_COMPLETION_INDEX, so the pods need no service account.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: jaxlock-smoke
spec:
  replicatedJobs:
    - name: workers
      template:
        spec:
          parallelism: 2
          completions: 2
          completionMode: Indexed
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              automountServiceAccountToken: false
              containers:
                - name: smoke
                  image: YOUR_IMAGE
                  command: [jaxlock, smoke, --distributed, --require-device]
                  args:
                    - --coordinator=jaxlock-smoke-workers-0-0.jaxlock-smoke
                    - --tasks=2
                    - --shared-dir=/shared
                    - --peer-timeout=600  # other nodes may still be pulling the image
                  resources:
                    limits: {nvidia.com/gpu: 8}
                  volumeMounts:
                    - {name: shared, mountPath: /shared}
                    - {name: shm, mountPath: /dev/shm}
              volumes:
                - name: shared
                  persistentVolumeClaim: {claimName: YOUR_CLAIM}
                - name: shm  # a pod has only 64 MB, and NCCL fails to start when that runs out
                  emptyDir: {medium: Memory}
