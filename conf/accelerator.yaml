accelerator: auto  # auto, cpu or gpu
