_target_: lightning.pytorch.loggers.MLFlowLogger
experiment_name: ssl-siamese
tracking_uri: ${oc.env:MLFLOW_TRACKING_URI,null}  # With none, mlflow.db in the run's folder.
