# A narrow half of a ResNet-10, which trains on a CPU at voxels of 4 to 6 mm. Such voxels are coarse
# already, so it keeps the stem's resolution and the layout of its last map. It sees whole, smoothed
# volumes: in a CPU's budget it does not learn to match random crops.
network:
  backbone: resnet10
  width: 8
  stem: 5
  stem_pool: false
  stages: 2
  pool: 7
  smooth_voxels: 1
  embedding: 64
pretrain:
  batch: 32
  learning_rate: 2.0e-3
  weights: {intra: 0.2, byol: 0.1}
  temperature: 0.3
  queue: 256
  momentum: 0.95
  mri: &gentle {crop_mm: null, shift_mm: 0, rotation_degrees: 0, blur_voxels: 0, intensity: 0}
  pet: *gentle
finetune:
  batch: 32
  learning_rate: 1.0e-3
  mri: *gentle
  pet: *gentle
