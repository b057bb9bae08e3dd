# Works out the kind of data from the files and the model. The other options start from these keys.
kind: auto
path: null
val_path: null
test_path: null
name: null # a Hub data set's configuration
revision: null
input: auto
target: auto
labels: null # names for the classes: a list in sorted order, or {value: name}
task: auto
header: auto
encoding: auto
separator: auto
decimal: auto
day_first: auto
seed: 0
val_fraction: 0.1
test_fraction: 0.1
folds: null
batch_size: 64
max_length: auto # tokens
image_size: auto # pixels a side
channel_axis: auto
flip: false
shift: 0 # pixels
