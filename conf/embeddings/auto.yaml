source: auto # a vector file, a Hub id or a model folder
revision: null
dim: 300 # used only without a source
