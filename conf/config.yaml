defaults:
  - _self_
  - model: textcnn
  - embeddings: auto
  - optimizer: adam
  - scheduler: one_cycle
  - loss: auto
  - data: auto # last, because each kind of data brings its own training recipe

seed: 0
patience: 3 # epochs without a better validation score; null trains to the end
threads: auto # CPU threads for one training

trainer: # any argument of Lightning's Trainer can be set here
  max_epochs: 10
  accelerator: auto
  devices: auto
  num_nodes: 1
  precision: 32-true

callbacks: {} # name: {_target_: a Lightning callback, and its arguments}

tracking:
  uri: null # MLFLOW_TRACKING_URI, or mlflow.db in the working directory
  experiment: null # MLFLOW_EXPERIMENT_NAME, or "sweeplab"
  tags: {}
  register_as: null

sweep:
  name: null
  space: {}
  metric: auto # val/accuracy, val/rmse or val/loss, by task
  direction: auto
  limits: {}
  trials: 30
  timeout: null
  workers: auto
  sampler: tpe
  pruner: halving
  confirm:
    top: 3
    seeds: 3
  cluster: null
