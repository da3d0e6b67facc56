"""The training stages: functions from references to a reference."""
