_target_: ssl_siamese.labeling.GrowingShare
first: ${preset.growing.first}
last: ${preset.growing.last}
