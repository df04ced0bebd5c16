_target_: ssl_siamese.labeling.GrowingShare
first: 50
last: 95
