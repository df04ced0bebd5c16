_target_: ssl_siamese.NearestNeighbor
