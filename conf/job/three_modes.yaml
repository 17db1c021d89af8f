# @package _global_
# Drives compare_3modes_speed.py, unchanged, and reads the JSON that it writes. Launch from its project.
# The script reports cuda on AMD GPUs too, so rocm and cuda are not told apart.
script: tests/compare_3modes_speed.py
pipeline: orig         # this and the next three are the script's own flags
batchsize: 3
steps: 10
img_size: 128
device: auto
python: python         # the interpreter that has the project's packages
job:
  command: ["${python}", "${script}", --pipeline, "${pipeline}", --device, "${trial.torch_device}",
            --batchsize, "${batchsize}", --steps, "${steps}", --img-size, "${img_size}",
            --results-dir, "${trial.dir}"]
  read: compare_*.json # its `device` shows a fall-back to the CPU, which the exit status does not
  choices: {pipeline: [orig, opt]}
  minimum: {batchsize: 1, steps: 1, img_size: 1}
  requires:
    files: ["${script}"]
    hint: Launch from the script's project, or set script=PATH.
resources: {cpus: 4}
compare:
  axis: pipeline
  parity: {step_losses: {abs: 1e-4}}
hydra: {sweeper: {params: {pipeline: "orig,opt"}}}
