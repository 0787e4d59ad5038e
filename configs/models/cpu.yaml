# A ResNet-10 that trains on a CPU, for voxels of 4 to 6 mm.
network: {backbone: resnet10, width: 16, stages: 3, pool: 2, embedding: 64}
pretrain: {batch: 32, queue: 256, momentum: 0.95}
finetune: {batch: 32, learning_rate: 1.0e-3}
