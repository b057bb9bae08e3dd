name: auto # cross_entropy for classes, mse for numbers
class_weights: null # balanced, or one number a class
label_smoothing: 0.0
