send: MPI_Send
iterations: 3
build:
  shell: |
    cmake -S pingpong -B ${build.dir} -DSEND=${send}
    cmake --build ${build.dir}
job:
  command: ["${build.dir}/pingpong"]
resources: {nodes: 2, ranks: 2, time: 2m}
