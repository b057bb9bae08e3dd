"""Raw inputs to arrays. An encoder is fitted on the training rows and saved with the model."""
