_target_: sweeplab.models.TextCNN
reads: [text]
kernel_sizes: [1, 2, 3]
channels: 200
embedding_mode: ${if_vectors:${embeddings.source},non-static,rand}
pooling: max
k: 3 # for k-max pooling
activation: relu
dropout: 0.4
word_dropout: 0.0
vector_lr: 0.2 # pretrained vectors learn at this share of optimizer.lr
int8: true # training may use an 8-bit product on a CPU; scores and predictions never do
max_norm: null # Kim used 3
