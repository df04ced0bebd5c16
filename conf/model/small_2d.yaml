# Figure 7.
_target_: ssl_siamese.models.SmallNet
two_dimensional: true
