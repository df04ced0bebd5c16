_target_: ssl_siamese.labeling.GrowingShare
first: 95
last: 100
