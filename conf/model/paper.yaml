# The data set's network in the paper. The digits are not in it, and it would leave them 4 dimensions.
_target_: "ssl_siamese.models.${per:{cifar10: CifarNet, digits: FastNet, else: SmallNet}}"
