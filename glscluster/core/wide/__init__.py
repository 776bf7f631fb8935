"""Many rows of many features, such as embeddings, where distances are a matrix product."""
