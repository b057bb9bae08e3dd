source: null
revision: null
dim: 300
