job:
  command: [python, pi.py]
  extract:
    solve_time: {regex: 'solved in (\S+) s', unit: s}
resources: {memory: 1G, time: 2m}
