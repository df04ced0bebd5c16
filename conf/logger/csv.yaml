# metrics.csv and hparams.yaml, in csv/ in the run's folder.
_target_: lightning.pytorch.loggers.CSVLogger
name: csv
version: ""
