# What suits the data set.
_target_: ssl_siamese.data.Augmentation
rotate: ${preset.augmentation.rotate}
zoom: ${preset.augmentation.zoom}
shear: ${preset.augmentation.shear}
shift: ${preset.augmentation.shift}
flip: ${preset.augmentation.flip}
contrast: ${preset.augmentation.contrast}
cutout: ${preset.augmentation.cutout}
fill: ${preset.augmentation.fill}
noise: ${preset.augmentation.noise}
