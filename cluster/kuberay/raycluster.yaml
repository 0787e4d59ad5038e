# A shared cluster for `cingulum submit`, for KubeRay 1.6 or later. Workers come and go with demand.
#
# Change the image to your registry's, and `cingulum/compute` to the name that your licence grants
# give to this place. The service account should carry the pods' access to the workspace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cingulum
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: cingulum
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}  # KubeRay makes the token, in a Secret named after the cluster.
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 300}

  # The head runs each job's driver and no other work. Keep it off spot machines.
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
            envFrom: &storage  # AWS_ENDPOINT_URL and keys, where the service account will not do
              - secretRef: {name: cingulum-storage, optional: true}
            resources:
              requests: {cpu: "4", memory: 32Gi}
              limits: {cpu: "4", memory: 32Gi}

  workerGroupSpecs:
    - groupName: cpu  # for preprocessing
      minReplicas: 0
      maxReplicas: 4
      labels: {cingulum/compute: my-cluster}
      rayStartParams: {}
      template:
        spec:
          serviceAccountName: cingulum
          restartPolicy: Never
          containers:
            - name: ray
              image: *image
              envFrom: *storage
              resources:
                requests: {cpu: "14", memory: 48Gi}
                limits: {cpu: "14", memory: 48Gi}

    - groupName: gpu-spot
      minReplicas: 0
      maxReplicas: 16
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
