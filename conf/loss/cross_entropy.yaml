name: cross_entropy
class_weights: null # balanced, or one number a class
label_smoothing: 0.0
