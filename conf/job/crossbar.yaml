# @package _global_
# Validates an ONNX network on a simulated processing-in-memory machine.
model: mlp           # mlp or cnn, which are generated, or an ONNX file of up to 2 GB with its weights
crossbar_size: 64    # rows and columns of a crossbar
crossbar_count: 8    # crossbars of a core; there are as many cores as the network needs
weight_bits: null    # 2 to 32 rounds the cells to signed levels; null keeps them exact
threshold: 1e-3      # the largest absolute difference from onnxruntime's outputs that passes
batch: 8             # an input's first dimension, if the model leaves it open
length: 32           # any other open dimension
seed: 0              # of the inputs, and of generated weights
iterations: 3
job:
  command: ["${trial.python}", -P, -m, jobs.crossbar, --model, "${model}", --seed, "${seed}",
            --crossbar-size, "${crossbar_size}", --crossbar-count, "${crossbar_count}",
            --weight-bits, "${weight_bits}", --threshold, "${threshold}",
            --batch, "${batch}", --length, "${length}"]
  env: {OMP_NUM_THREADS: "${resources.cpus}"}
  read: result.json
  requires:
    modules: [onnx, onnxruntime]
    files: ["${model}"]
    hint: "This job needs `pip install onnx onnxruntime`, and model=mlp, cnn or an ONNX file."
  minimum: {crossbar_size: 1, crossbar_count: 1, weight_bits: 2, threshold: 0.0, batch: 1, length: 1, seed: 0}
sweep:
  rules:
    - {when: {model: [mlp, cnn]}, set: {job.requires.files: []}}
compare: {axis: weight_bits}
hydra: {sweeper: {params: {crossbar_size: "64,32,128"}}}
