# A shared cluster on EC2, with spot GPU workers that come and go with demand.
#
#   ray up cluster/launcher/aws.yaml
#   ray dashboard cluster/launcher/aws.yaml   # a tunnel to http://127.0.0.1:8265
#
# Change the image to your registry's, and `cingulum/compute` to the name that your licence grants
# give to this place. The instance profiles carry the nodes' access to the workspace. The head's
# must also be allowed to start and end instances, and to pass them the workers' role.
cluster_name: cingulum
auth_mode: token  # `ray up` sends your ~/.ray/auth_token to the nodes.
max_workers: 20
idle_timeout_minutes: 5

provider:
  type: aws
  region: eu-west-1
  cache_stopped_nodes: false  # A stopped node would keep its cache of volumes.
auth: {ssh_user: ubuntu}
docker:
  image: cingulum:0.1.0
  container_name: cingulum
  run_options: [--user=root, "--ulimit=nofile=65536:65536"]  # The launcher's files are root's.

head_node_type: head
available_node_types:
  head:  # runs each job's driver, and no other work
    resources: {CPU: 0}
    labels: {cingulum/compute: my-cluster}
    node_config:
      InstanceType: r6i.xlarge
      IamInstanceProfile: {Name: cingulum-head}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 256, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
  cpu:  # for preprocessing
    min_workers: 0
    max_workers: 4
    resources: {CPU: 16, memory: 44000000000}
    labels: {cingulum/compute: my-cluster}
    node_config:
      InstanceType: m6i.4xlarge
      IamInstanceProfile: {Name: cingulum-worker}
      BlockDeviceMappings: *disk
  gpu_spot:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 8, GPU: 1, memory: 22000000000}
    labels: {cingulum/compute: my-cluster, ray.io/market-type: spot}
    node_config:
      InstanceType: g5.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: cingulum-worker}
      BlockDeviceMappings: *disk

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
  - setsid --fork drain-node aws >/tmp/drain-node.log 2>&1 </dev/null
