# @package _global_
# The built-in trainer: a deformation-diffusion network, as a textbook and an optimised pipeline.
pipeline: orig  # or opt, which computes the same losses faster
batchsize: 1    # volumes of all ranks together; registration takes half as many pairs, and at least one
steps: 4        # timed steps, after one to warm up
img_size: 16    # voxels along each side; for more on a CPU, raise resources.cpus and resources.memory
device: auto
job:
  command: ["${trial.python}", -P, -m, jobs.train, --pipeline, "${pipeline}", --device, "${device}",
            --batchsize, "${batchsize}", --steps, "${steps}", --img-size, "${img_size}"]
  choices: {pipeline: [orig, opt]}
  minimum: {batchsize: 1, steps: 1, img_size: 8}
# At 16^3 the tensors are too small for a second thread to help.
# The memory is for a node, so raise it for many ranks on one. Where a node's name does not lead to the right
# network, ranks on CPUs need job.env.GLOO_SOCKET_IFNAME.
resources: {cpus: 1, memory: 2G}
sweep:
  rules:
    # At 128^3, each pair keeps up to 13 GiB of activations, so batches of up to 3 should fit a 24 GB GPU.
    - when: {device: [cuda, rocm, xpu]}
      set: {img_size: 128, steps: 10, resources.cpus: 4, resources.memory: 8G}
compare:
  axis: pipeline
  parity: {step_losses: {abs: 1e-4}}
