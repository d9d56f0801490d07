"""Processing of the network's output: empty-scene removal, smoothing, upsampling, mattes, regions and tracking."""
