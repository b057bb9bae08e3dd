_target_: sweeplab.models.DNN
reads: [table, image, array, text]
hidden: [256, 128]
activation: relu
dropout: 0.1
batch_norm: false
embedding_mode: ${if_vectors:${embeddings.source},non-static,rand} # for texts
