# @package _global_
# Builds rocSHMEM's variants and runs its functional tests' driver.sh. Launch from its checkout, or set `repo`.
# The driver needs Open MPI's mpirun, and SDMA needs an MI300X or later. LUMI and Frontier have neither.
# It gets no hostfile, and so uses one node. rocSHMEM's scripts do not quote paths, so none may have a space.
variant: develop             # one of `variants`, or any git ref
suite: heatmap               # whatever driver.sh takes: a suite, a test, or "name ranks workgroups threads size"
repo: .                      # rocSHMEM, or the rocm-systems monorepo
baseline_ref: develop        # the git ref of the variant `develop`
ref: null                    # of the three sdma variants; null is the working tree, or HEAD of another `repo`
build_config: all_backends   # a script in scripts/build_configs
cmake_args: []               # for every build
variants:
  develop: {ref: "${baseline_ref}", cmake: [], sdma: null}
  sdma-off: {ref: "${ref}", cmake: [-DUSE_SDMA=OFF], sdma: null}
  sdma-disabled: {ref: "${ref}", cmake: [-DUSE_SDMA=ON], sdma: 0}
  sdma-enabled: {ref: "${ref}", cmake: [-DUSE_SDMA=ON], sdma: 1}
device: rocm
build:
  repo: ${repo}
  ref: ${oc.select:variants.${variant}.ref,${variant}}
  env: {INSTALL_PREFIX: "${build.dir}/install"}      # else every variant installs over ~/rocshmem
  # Each tester runs under its own driver.sh, since test numbers differ between versions.
  shell: |
    if [ -d projects/rocshmem ]; then cd projects/rocshmem; fi
    if [ ! -f scripts/functional_tests/driver.sh ]; then
      echo "This is no rocSHMEM checkout. Launch from one, or set repo=PATH." >&2; exit 1
    fi
    source=$PWD
    cp scripts/functional_tests/driver.sh ${build.dir}
    cd ${build.dir}
    bash "$source"/scripts/build_configs/${build_config} ${cmake_args} ${oc.select:variants.${variant}.cmake,[]}
    if [ ! -x tests/functional_tests/rocshmem_functional_tests ]; then
      echo "The build made no tester. Add -DBUILD_FUNCTIONAL_TESTS=ON to cmake_args." >&2; exit 1
    fi
  resources: {cpus: 4, time: 2h}
job:
  # Through bash, because some versions of driver.sh have their licence above the shebang.
  # Early ones do not make the folder for their logs.
  command: [bash, -c, 'mkdir -p "$3" && exec bash "$0" "$@"', "${build.dir}/driver.sh",
            "${build.dir}/tests/functional_tests/rocshmem_functional_tests",
            "${suite}", "${trial.dir}/logs"]
  env:
    NUM_GPUS: ${resources.gpus}                      # else it counts the node's GPUs, not the job's
    ROCSHMEM_SDMA_ENABLED: ${oc.select:variants.${variant}.sdma,null}
  driver: true
  ok_exit: [0, 1]                                    # 1: some tests failed, and the others still count
  read: [logs/*.log, trial.log]
  minimum: {resources.gpus: 1}
  requires:
    files: ["${repo}"]
    hint: Set repo to a checkout of rocSHMEM or rocm-systems.
resources:
  gpus: 2                                            # 8 adds the heatmap's alltoall on 4 and 8 ranks
  ranks: ${resources.gpus}
compare: {axis: variant, baseline: develop}
hydra: {sweeper: {params: {variant: "develop,sdma-off,sdma-disabled,sdma-enabled"}}}
