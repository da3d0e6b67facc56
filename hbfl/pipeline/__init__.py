"""The stages and what each needs. Only this package and the commands see Hydra configs."""
