# @package _global_
# LUMI-G: 56 usable cores and eight MI250X dies a node. Add resources.account=project_ID.
# small-g holds up to four nodes; standard-g gives whole nodes. At most 210 jobs may be queued.
# For GPU-aware MPI add job.env.MPICH_GPU_SUPPORT_ENABLED=1, which kills programs that do not link GTL.
site:
  name: lumi
  note: written from public documents, and never run there
  device: rocm
  devices:
    rocm: {partition: small-g}
    cpu: {partition: small}
  follow_up: {partition: small}
resources:
  mpi: cray_shasta
job:
  env:  # MIOpen's databases need locks that the shared file systems lack
    MIOPEN_USER_DB_PATH: ${trial.scratch}
    MIOPEN_CUSTOM_CACHE_DIR: ${trial.scratch}
