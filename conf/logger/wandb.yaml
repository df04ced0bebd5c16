_target_: lightning.pytorch.loggers.WandbLogger
project: ssl-siamese
offline: false
