# @package _global_
# Shape look-ups in a CDC cache: read from the file on each call, or held in memory.
# CDC-FM's own benchmark has channels=16 size=64 buckets=1, which makes a file of 500 MiB.
cache: "on"          # off opens the file for each look-up, and on reads all shapes at the start
num_samples: 500     # latents in the file, up to 100,000; the build holds them and the file in memory
channels: 4          # a latent is about channels x size x size
size: 16
buckets: 3           # distinct shapes, without which parity would prove nothing
k_neighbors: 16      # nearest neighbours of each latent
k_bandwidth: 3       # the neighbour whose distance sets the kernel's width
d_cdc: 8             # directions that are kept
gamma: 1.0           # the largest eigenvalue
batch_size: 8        # look-ups of one sample in a row
seconds: 0.3         # the least time that is measured in each trial
build:
  source: false
  command: ["${trial.python}", -P, -m, jobs.shape_cache.build, --file, "${build.dir}/cdc.safetensors",
            --num-samples, "${num_samples}", --channels, "${channels}", --size, "${size}",
            --buckets, "${buckets}", --k-neighbors, "${k_neighbors}", --k-bandwidth, "${k_bandwidth}",
            --d-cdc, "${d_cdc}", --gamma, "${gamma}"]
job:
  command: ["${trial.python}", -P, -m, jobs.shape_cache, --file, "${build.dir}/cdc.safetensors",
            --cache, "${cache}", --batch-size, "${batch_size}", --seconds, "${seconds}"]
  read: result.json
  requires: {modules: [safetensors], hint: "Run `pip install safetensors`."}
  choices: {cache: ["off", "on"]}
  minimum: {num_samples: 1, channels: 1, size: 1, buckets: 1, k_neighbors: 1, k_bandwidth: 1, d_cdc: 1,
            gamma: 0.001, batch_size: 1, seconds: 0.001}
compare:
  axis: cache
  baseline: "off"
  parity: {shapes: {abs: 0}}
hydra: {sweeper: {params: {cache: "off,on", num_samples: "100,500,2000"}}}
