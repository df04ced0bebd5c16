# The network that the paper uses for the data set.
_target_: ${preset.network}
