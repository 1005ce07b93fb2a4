# Does it hold on another X-ray device? A run trains one network without each device, and scores
# every image by the network that never saw its device.
section: devices
data: aariz
seeds: [0, 1, 2]
based_on: {file: stager.yml, arm: fast}

# The first arm is the reference.
arms:
  seen: {}
  unseen: {leave_device_out: true}
  # Leaving a device out also costs images. On Aariz this control loses about as many, at random.
  fewer: {train_share: 0.75}

titles:
  seen: Device seen
  unseen: Device left out
  fewer: Device seen, fewer images
