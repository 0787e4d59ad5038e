# Half a ResNet-10, which trains on a CPU at voxels of 4 to 6 mm. It keeps the layout of its last
# map and sees whole, smoothed volumes: in a CPU's budget it does not learn to match random crops.
network: {backbone: resnet10, width: 16, stem: 5, stages: 2, pool: 4, smooth_voxels: 1, embedding: 64}
pretrain:
  batch: 32
  queue: 256
  momentum: 0.95
  mri: &gentle {crop_mm: null, shift_mm: 0, rotation_degrees: 5, blur_voxels: 0}
  pet: *gentle
finetune:
  batch: 32
  learning_rate: 1.0e-3
  mri: *gentle
  pet: *gentle
