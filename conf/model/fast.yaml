_target_: ssl_siamese.models.FastNet
width: ${preset.strong.width}
grid: ${preset.strong.grid}
dimensions: 32
