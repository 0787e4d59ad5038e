# One job on a cluster of its own, which is deleted afterwards. For KubeRay 1.6 or later.
#
# Change the entrypoint and the user, and what raycluster.yaml says to change. The service account
# is the one from there. The code is the image's.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: cingulum-job
spec:
  entrypoint: >-
    cingulum run s3://my-bucket/job.yaml resources.workers=8 resources.min_workers=1
    --workspace s3://my-bucket/workspace --address auto
  runtimeEnvYAML: |
    env_vars: {CINGULUM_USER: my-name}
  backoffLimit: 3  # Each new try continues from the last checkpoint.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 300}

    # The head runs the driver and no other work. Keep it off spot machines.
    headGroupSpec:
      labels: {cingulum/compute: my-cluster}
      rayStartParams: {num-cpus: "0"}
      template:
        metadata:
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
            karpenter.sh/do-not-disrupt: "true"
        spec:
          serviceAccountName: cingulum
          restartPolicy: Never
          containers:
            - name: ray
              image: &image cingulum:0.1.0
              envFrom: &storage
                - secretRef: {name: cingulum-storage, optional: true}
              resources:
                requests: {cpu: "4", memory: 32Gi}
                limits: {cpu: "4", memory: 32Gi}

    workerGroupSpecs:
      - groupName: gpu-spot
        minReplicas: 0
        maxReplicas: 8
        labels: {cingulum/compute: my-cluster, ray.io/market-type: spot}
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: cingulum
            restartPolicy: Never
            terminationGracePeriodSeconds: 110
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:  # any of: GKE, EKS node groups, Karpenter
                    - matchExpressions:
                        - {key: cloud.google.com/gke-spot, operator: In, values: ["true"]}
                    - matchExpressions:
                        - {key: eks.amazonaws.com/capacityType, operator: In, values: [SPOT]}
                    - matchExpressions:
                        - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists}
              - {key: cloud.google.com/gke-spot, operator: Exists}
            containers:
              - name: ray
                image: *image
                envFrom: *storage
                lifecycle:
                  preStop:  # The pause is the workers' time to save.
                    exec: {command: [bash, -c, drain-node now && sleep 90]}
                resources:
                  requests: {cpu: "6", memory: 26Gi, nvidia.com/gpu: 1, ephemeral-storage: 60Gi}
                  limits: {cpu: "6", memory: 26Gi, nvidia.com/gpu: 1}
