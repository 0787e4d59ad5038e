# A shared cluster on Compute Engine, with spot GPU workers that come and go with demand.
#
#   ray up cluster/launcher/gcp.yaml
#   ray dashboard cluster/launcher/gcp.yaml   # a tunnel to http://127.0.0.1:8265
#
# Change the project, the image to your registry's, the file server, and `cingulum/compute` to the
# name that your licence grants give to this place. The workspace and the scans lie on an NFS share
# such as Filestore, at /mnt/cingulum. `sourceImage` must have Docker and NVIDIA's driver.
cluster_name: cingulum
auth_mode: token  # `ray up` sends your ~/.ray/auth_token to the nodes.
max_workers: 20
idle_timeout_minutes: 5

provider:
  type: gcp
  region: europe-west4
  availability_zone: europe-west4-a
  project_id: my-project
auth: {ssh_user: ubuntu}
docker:
  image: cingulum:0.1.0
  container_name: cingulum
  run_options:
    - --user=root  # The launcher's files are root's.
    - --ulimit=nofile=65536:65536
    - --volume=/mnt/cingulum:/mnt/cingulum

head_node_type: head
available_node_types:
  head:  # runs each job's driver, and no other work
    resources: {CPU: 0}
    labels: {cingulum/compute: my-cluster}
    node_config:
      machineType: n2-highmem-4
      disks: &disk
        - boot: true
          autoDelete: true
          type: PERSISTENT
          initializeParams:
            diskSizeGb: 256
            sourceImage: projects/my-project/global/images/family/my-gpu-image
  cpu:  # for preprocessing
    min_workers: 0
    max_workers: 4
    resources: {CPU: 16, memory: 44000000000}
    labels: {cingulum/compute: my-cluster}
    node_config:
      machineType: n2-standard-16
      disks: *disk
  gpu_spot:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 8, GPU: 1, memory: 22000000000}
    labels: {cingulum/compute: my-cluster, ray.io/market-type: spot}
    node_config:
      machineType: g2-standard-8  # which comes with one L4
      disks: *disk
      scheduling:
        provisioningModel: SPOT
        instanceTerminationAction: DELETE
        onHostMaintenance: TERMINATE

initialization_commands:
  - >-
    sudo mkdir -p /mnt/cingulum &&
    (mountpoint -q /mnt/cingulum || sudo mount -t nfs my-file-server:/cingulum /mnt/cingulum)
# The image has everything. Ray's defaults would install another Ray over it.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --num-cpus=0 --metrics-export-port=8080
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --metrics-export-port=8080
  - setsid --fork drain-node gcp >/tmp/drain-node.log 2>&1 </dev/null
