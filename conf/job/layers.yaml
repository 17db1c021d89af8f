# @package _global_
# Dense, convolution, attention and state-space layers on several backends.
# What a backend cannot do is skipped. For onnxruntime that is training, GPUs and some types.
backend: eager       # or onnxruntime, or compiled, which is torch.compile and needs a C++ compiler
layer: all           # one of the four, or all of them in each trial
dtype: float32
mode: forward        # train stacks two layers, and takes steps of SGD on the mean squared error
# Batch, sequence and width are 2, 3, 8 for smoke; 4, 16, 128 for medium; 8, 32, 512 for stress; and
# 16, 64, 1024 for large.
profile: medium
samples: 5           # models built from the same seed in each trial
calls: 100           # timed forward passes of a sample
steps: 8             # timed training steps of a sample
warmup: 1            # untimed forward passes of a sample
learning_rate: 0.1
seed: 0              # of the weights and inputs
min_replay: 100      # percent of a later sample's numbers that must have the same bits as the first one's
band: close          # the tolerance between backends, from `bands`
bands:
  exact: {abs: 0, rel: 0}
  strict: {abs: 1e-5, rel: 1e-5}      # welvet's strict80
  close: {abs: 1e-5, rel: 1e-3}       # welvet's own tolerance
  industry: {abs: 1e-3, rel: 1e-3}    # welvet's industry60
  float16: {abs: 5e-3, rel: 5e-3}
  bfloat16: {abs: 3e-2, rel: 3e-2}
iterations: 3
device: auto
job:
  command: ["${trial.python}", -P, -m, jobs.layers, --backend, "${backend}", --layer, "${layer}",
            --dtype, "${dtype}", --mode, "${mode}", --profile, "${profile}", --device, "${device}",
            --samples, "${samples}", --calls, "${calls}", --steps, "${steps}", --warmup, "${warmup}",
            --learning-rate, "${learning_rate}", --seed, "${seed}", --min-replay, "${min_replay}",
            --threads, "${resources.cpus}"]
  read: result.json
  choices:
    backend: [eager, compiled, onnxruntime]
    layer: [all, dense, convolution, attention, state_space]
    dtype: [float32, float64, float16, bfloat16]
    mode: [forward, train]
    profile: [smoke, medium, stress, large]
    band: [exact, strict, close, industry, float16, bfloat16]
  minimum: {samples: 1, calls: 1, steps: 1, warmup: 0, learning_rate: 0.0, seed: 0, min_replay: 0.0}
sweep:
  rules:
    - when: {backend: onnxruntime}
      set: {job.requires: {modules: [onnx, onnxruntime], files: [], hint: "Run `pip install onnx onnxruntime`."}}
    - {when: {dtype: float16}, set: {band: float16}}
    - {when: {dtype: bfloat16}, set: {band: bfloat16}}
    # GPU kernels may add in any order.
    - {when: {device: [cuda, rocm, xpu]}, set: {profile: stress, min_replay: 0}}
compare:
  axis: backend
  baseline: eager
  parity:
    output: ${bands.${band}}
    weights: ${bands.${band}}
    loss: ${bands.${band}}
hydra: {sweeper: {params: {backend: "eager,compiled,onnxruntime"}}}
