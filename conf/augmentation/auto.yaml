# What suits the data set.
_target_: ssl_siamese.data.Augmentation
rotate: "${per:{cifar10|fashion_mnist: 0, mnist: 12, else: 10}}"
zoom: "${per:{cifar10+strong: 0, fashion_mnist: 0.05, else: 0.1}}"
shear: "${per:{mnist: 0.2, svhn: 0.1, else: 0}}"
shift: "${per:{fixmatch: 0.125, cifar10: 0.12, fashion_mnist: 0.04, mnist: 0.07, else: 0.1}}"
flip: "${per:{cifar10|fashion_mnist|folder: true, else: false}}"
contrast: "${per:{cifar10+strong: 0, cifar10: 0.3, svhn: 0.4, digits|mnist|fashion_mnist: 0, else: 0.2}}"
cutout: "${per:{cifar10+strong: 0.3, cifar10: 0.4, svhn: 0.3, else: 0}}"
fill: "${per:{digits|mnist|fashion_mnist: zeros, else: reflection}}"
noise: 1
operations: "${per:{cifar10+strong: 2, else: 0}}"
# A house number may be light on dark, or dark on light.
invert: "${per:{svhn+strong: true, else: false}}"
