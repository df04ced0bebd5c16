_target_: ssl_siamese.labeling.TopPercent
percent: ${preset.percent}
quota: none
