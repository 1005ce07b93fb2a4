# Does it hold on another X-ray device? Each device is a fold, so every image is scored by a
# network that never saw its device.
title: Leaving out an X-ray device
section: devices
data: aariz
seeds: [0, 1]
based_on: {file: crop.yml, arm: six_soft}

# From ImageNet, since the tracer's backbone has seen every device.
settings: {from_tracer: false, epochs: 8}

arms:
  # On Aariz, four folds leave a network about as many images as leaving a device out does.
  seen: {}
  unseen: {leave_device_out: true, folds: 0}

titles:
  seen: Device seen
  unseen: Device left out
