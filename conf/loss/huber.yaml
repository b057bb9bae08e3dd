name: huber
delta: 1.0 # in standard deviations of the target
